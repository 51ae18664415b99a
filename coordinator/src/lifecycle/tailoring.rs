//! Fits a role to what the component that starts it has asked for.

use smial_catalog::fill_marks;
use smial_grpc::{Component, Launch};
use smial_link::{Folder, StartComponents};

use crate::limits::MAX_COMPONENTS_BYTES;

/// How the new components start, and the folders that they see.
pub fn tailor(
    mut launch: Launch,
    caller: &Component,
    start: &StartComponents,
) -> Result<(Launch, Vec<Folder>), String> {
    let StartComponents { values, lists, variables, folders, .. } = start;
    // It runs as the agent's user on any node, and a variable can make it run anything.
    if !launch.builtin.is_empty() && (!values.is_empty() || !variables.is_empty()) {
        return Err("a built-in component takes neither values nor variables".to_owned());
    }
    // Whoever owns the folders trusts the links in some of them.
    if !folders.is_empty() && caller.launch.as_ref().is_some_and(|it| it.container.is_some()) {
        return Err("a component with an image has no folders to share".to_owned());
    }
    let is_plain = |name: &str| !name.is_empty() && !name.starts_with('.') && !name.contains('/');
    if let Some(Folder { name, .. }) = folders.iter().find(|folder| !is_plain(&folder.name)) {
        return Err(format!("`{name:.64}` cannot be the name of a folder"));
    }

    let Launch { command, container, environment, folders: targets, .. } = &mut launch;
    let inside = container.iter_mut().flat_map(|it| [&mut it.entrypoint, &mut it.args]);
    let mut lines: Vec<_> = inside.chain([command]).collect();
    let words = lines.iter_mut().flat_map(|line| line.iter_mut());
    let mut room = MAX_COMPONENTS_BYTES;
    let mut take = |bytes| {
        room = room.checked_sub(bytes).ok_or("its values make the role too long")?;
        Ok::<_, String>(())
    };
    for text in words.chain(environment.values_mut()).chain(targets.values_mut()) {
        let pieces = fill_marks(text, |name| values.get(name).map(String::as_str));
        take(pieces.iter().map(|piece| piece.len()).sum())?;
        *text = pieces.concat();
    }
    for line in lines {
        for word in std::mem::take(line) {
            let name = word.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
            let words = name.and_then(|it| lists.get(it)).map_or(vec![word], |it| it.words.clone());
            take(words.iter().map(|word| word.len() + 1).sum())?;
            line.extend(words);
        }
    }
    for (name, value) in variables {
        environment.entry(name.clone()).or_insert_with(|| value.clone());
    }
    let placed = |folder: &Folder| {
        let target = targets.get(&folder.alias).unwrap_or(&folder.target).clone();
        Folder { target, ..folder.clone() }
    };
    let folders = folders.iter().map(placed).collect();
    Ok((launch, folders))
}

#[cfg(test)]
mod tests {
    use smial_grpc::Container;
    use smial_link::Words;

    use super::*;

    fn pair(name: &str, value: &str) -> std::collections::BTreeMap<String, String> {
        [(name.to_owned(), value.to_owned())].into()
    }

    fn request(folder: &str) -> StartComponents {
        StartComponents {
            values: pair("name", "a"),
            lists: [("files".into(), Words { words: vec!["x".into(), "y z".into()] })].into(),
            variables: pair("OWN", "theirs").into_iter().chain(pair("NEW", "new")).collect(),
            folders: vec![Folder { name: folder.into(), alias: "db".into(), ..Folder::default() }],
            ..StartComponents::default()
        }
    }

    #[test]
    fn values_lists_variables_and_folders_are_filled_in() {
        let role = Launch {
            command: ["load", "-{name}{other}", "{files}"].map(String::from).into(),
            environment: pair("OWN", "{name}"),
            folders: pair("db", "/kobe/{name}"),
            ..Launch::default()
        };
        let (launch, folders) = tailor(role, &Component::default(), &request("one")).unwrap();
        assert_eq!(launch.command, ["load", "-a{other}", "x", "y z"]);
        assert_eq!(Vec::from_iter(launch.environment.values()), ["new", "a"]);
        assert_eq!(folders[0].target, "/kobe/a");
    }

    #[test]
    fn nothing_reaches_beyond_the_callers_own_rights() {
        let (plain, process) = (Launch::default(), Component::default());
        let builtin = Launch { builtin: "store".into(), ..Launch::default() };
        let image = Launch { container: Some(Container::default()), ..Launch::default() };
        let container = Component { launch: Some(image), ..Component::default() };
        assert!(tailor(builtin, &process, &request("one")).is_err());
        assert!(tailor(plain.clone(), &container, &request("one")).is_err());
        for name in ["", "..", "/etc", "a/b", ".system.log"] {
            assert!(tailor(plain.clone(), &process, &request(name)).is_err(), "{name}");
        }
    }
}
