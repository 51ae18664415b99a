//! Bounds the entities of an XML document. The RDF/XML parser expands each as it is declared, so a
//! few lines in which each repeats the one before would take all memory.

use std::collections::HashMap;
use std::io::{self, Read};

use memchr::{memchr, memmem};

const DECLARATION: &[u8] = b"<!ENTITY";
/// Entities stand for namespaces.
const MAX_ENTITY_BYTES: usize = 512;

/// An entity that is too long, or holds markup.
#[derive(Debug, thiserror::Error)]
#[error("an XML entity must be plain text of at most {MAX_ENTITY_BYTES} bytes")]
pub struct BadEntity;

/// Sees a document before its parser does.
#[derive(Default)]
pub struct Entities {
    /// The end of what was seen, which may start a declaration.
    unfinished: Vec<u8>,
    /// At least the expanded size of each.
    sizes: HashMap<String, usize>,
}

struct Checked<R>(R, Entities);

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.check(&buffer[..count]).map_err(io::Error::other)?;
        Ok(count)
    }
}

impl Entities {
    /// Reads `source`, and fails at the first bad entity.
    pub fn checked(source: impl Read) -> impl Read {
        Checked(source, Self::default())
    }

    /// Takes the next bytes, and refuses an entity that is too long.
    pub fn check(&mut self, bytes: &[u8]) -> Result<(), BadEntity> {
        let mut seen = std::mem::take(&mut self.unfinished);
        seen.extend_from_slice(bytes);
        let mut finished = seen.len().saturating_sub(DECLARATION.len());
        for start in memmem::find_iter(&seen, DECLARATION) {
            let rest = &seen[start + DECLARATION.len()..];
            let end = memchr(b'<', rest);
            // The parser acts on it once the DOCTYPE ends, which may be before the next `<`.
            self.declare(
                &String::from_utf8_lossy(&rest[..end.unwrap_or(rest.len())]),
                end.is_some(),
            )?;
            if end.is_none() {
                finished = start;
            }
        }
        seen.drain(..finished);
        self.unfinished = seen;
        Ok(())
    }

    fn declare(&mut self, text: &str, is_whole: bool) -> Result<(), BadEntity> {
        let references = text.split('&').skip(1).filter_map(|it| it.split_once(';'));
        let expansions = references.filter_map(|(name, _)| self.sizes.get(name));
        let size = text.len() + expansions.sum::<usize>();
        let quote = text.chars().find(|it| matches!(it, '"' | '\''));
        let holds_markup = is_whole && quote.is_some_and(|it| text.matches(it).count() == 1);
        if size > MAX_ENTITY_BYTES || holds_markup {
            return Err(BadEntity);
        }
        let name = text.trim_start().trim_start_matches('%').trim_start();
        if let Some(name) = name.split_ascii_whitespace().next().filter(|_| is_whole) {
            let known = self.sizes.entry(name.to_owned()).or_default();
            *known = size.max(*known);
        }
        Ok(())
    }
}
