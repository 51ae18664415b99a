//! The web pages, over plain HTTP and in Chromium.

mod access;
mod browser;
mod challenge;
mod client;
mod experiments;
mod guards;
mod manual;
mod provider;
mod signing_in;

use client::Client;

use crate::support::{Running, Sandbox};

/// If it ever became markup, the page would have an element `#injected`.
const HOSTILE: &str = "</pre></textarea>\"'><img id=injected src=x><script>alert(1)</script>";

/// `smial serve`, with the admin's link that it printed.
struct Site {
    _server: Running,
    sandbox: Sandbox,
    origin: String,
    admin_link: Option<String>,
}

impl Site {
    fn start(options: &str) -> Self {
        Self::start_in(Sandbox::new(), options)
    }

    fn start_in(mut sandbox: Sandbox, options: &str) -> Self {
        sandbox.set_variable("SMIAL_PAGE_RATE", "10000".into());
        let mut server = sandbox.daemon(&format!("serve {options}"));
        let greeting = server.greeting();
        let text = |name: &str| greeting[name].as_str().map(str::to_owned);
        Self { _server: server, sandbox, origin: text("url").unwrap(), admin_link: text("sign_in") }
    }

    fn visitor(&self) -> Client {
        Client::new(&self.origin)
    }

    fn signed_in(&self, link: &str) -> Client {
        let client = self.visitor();
        client.post("/sign-in/link", &[("code", link.split_once('#').unwrap().1)]).expect(303);
        client
    }

    /// It works once.
    fn admin(&self) -> Client {
        self.signed_in(self.admin_link.as_ref().unwrap())
    }

    fn invite(&self, admin: &Client, name: &str, role: &str) -> Client {
        self.signed_in(admin.post("/users", &[("name", name), ("role", role)]).expect(200).secret())
    }
}

/// As a date field sends it.
fn date_in(seconds: u64) -> String {
    let time = std::time::SystemTime::now() + std::time::Duration::from_secs(seconds);
    humantime::format_rfc3339_seconds(time).to_string().replace('Z', "")
}
