//! The NLP Interchange Format, in Turtle or N-Triples.

use std::collections::HashMap;

use oxrdf::{Term, Triple};
use smial_sdk::{Context, Result, bail, ensure};

use crate::document::{Document, Entity, Span};

const NIF: &str = "http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#";
const ITS: &str = "http://www.w3.org/2005/11/its/rdf#";

/// Parts of a text that are no entities, unless they have a type or a link.
const STRUCTURE: [&str; 6] = ["Context", "Paragraph", "Section", "Sentence", "Title", "Word"];

#[derive(Default)]
struct Resource {
    name: String,
    text: Option<String>,
    context: Option<String>,
    begin: Option<String>,
    end: Option<String>,
    anchor: Option<String>,
    is_structure: bool,
    types: Vec<String>,
    links: Vec<String>,
}

/// A line break within a text may have become CRLF after the offsets were counted, or before.
pub fn read(turtle: &str) -> Result<Vec<Document>> {
    let plain = documents(&turtle.replace("\r\n", "\n"));
    match (plain, turtle.contains("\r\n").then(|| documents(turtle))) {
        (Ok(plain), Some(Ok(literal))) => {
            ensure!(
                marked(&plain).eq(marked(&literal)),
                "a text has CRLF line breaks, and no nif:anchorOf shows whether offsets count the \
                 CR; save the file with LF, and write \\r where one counts"
            );
            Ok(plain)
        }
        (Err(_), Some(Ok(literal))) => Ok(literal),
        (plain, _) => plain,
    }
}

/// The words of each entity.
fn marked(documents: &[Document]) -> impl Iterator<Item = String> {
    documents.iter().flat_map(|Document { text, entities }| {
        let text = Vec::from_iter(text.chars());
        entities.iter().map(move |it| String::from_iter(&text[it.start..it.end]))
    })
}

fn documents(turtle: &str) -> Result<Vec<Document>> {
    let resources = resources(turtle)?;
    let contexts: Vec<_> =
        resources.iter().filter_map(|it| Some((&it.name, it.text.as_ref()?))).collect();
    ensure!(!contexts.is_empty(), "it has no nif:isString");
    let mut mentions: HashMap<_, Vec<_>> = contexts.iter().map(|it| (it.0, Vec::new())).collect();
    for mention in resources.iter().filter(|resource| resource.is_mention()) {
        let siblings = mention.context.as_ref().and_then(|context| mentions.get_mut(context));
        let orphan = || format!("{} has no nif:referenceContext with a text", mention.name);
        siblings.with_context(orphan)?.push(mention);
    }
    contexts.into_iter().map(|(name, text)| document(text, &mentions[name])).collect()
}

/// In the order of the file.
fn resources(turtle: &str) -> Result<Vec<Resource>> {
    let (mut resources, mut positions) = (Vec::new(), HashMap::new());
    for triple in smial_gold::turtle(turtle)? {
        let Triple { subject, predicate, object } = triple?;
        let position = *positions.entry(subject.to_string()).or_insert_with_key(|name| {
            resources.push(Resource { name: name.clone(), ..Resource::default() });
            resources.len() - 1
        });
        let resource = &mut resources[position];
        let value = match &object {
            Term::NamedNode(iri) => iri.as_str().to_owned(),
            Term::Literal(literal) => literal.value().to_owned(),
            _ => String::new(),
        };
        if predicate == oxrdf::vocab::rdf::TYPE {
            resource.is_structure |=
                value.strip_prefix(NIF).is_some_and(|it| STRUCTURE.contains(&it));
        }
        match [NIF, ITS].iter().find_map(|namespace| predicate.as_str().strip_prefix(namespace)) {
            Some("isString") => resource.text = Some(value),
            Some("referenceContext") => resource.context = Some(object.to_string()),
            Some("beginIndex") => resource.begin = Some(value),
            Some("endIndex") => resource.end = Some(value),
            Some("anchorOf") => resource.anchor = Some(value),
            Some("taClassRef") => resource.types.push(value),
            Some("taIdentRef") => resource.links.push(value),
            _ => {}
        }
    }
    Ok(resources)
}

impl Resource {
    fn is_mention(&self) -> bool {
        let is_annotated = !(self.types.is_empty() && self.links.is_empty());
        let has_place = self.context.is_some() || self.begin.is_some();
        self.text.is_none() && has_place && (is_annotated || !self.is_structure)
    }

    fn offsets(&self) -> Option<Span> {
        let number = |text: &Option<String>| text.as_ref()?.trim().parse().ok();
        number(&self.begin).zip(number(&self.end))
    }
}

fn document(text: &str, mentions: &[&Resource]) -> Result<Document> {
    let characters: Vec<_> = text.chars().collect();
    let in_characters = entities(&characters, mentions, Some);
    // Java's tools count UTF-16 units, which the anchors can prove.
    let in_units = |error| {
        let mut starts = vec![0];
        starts.extend(characters.iter().scan(0, |units, character| {
            *units += character.len_utf16();
            Some(*units)
        }));
        let is_provable = mentions.iter().all(|mention| mention.anchor.is_some());
        let found = entities(&characters, mentions, |unit| starts.binary_search(&unit).ok());
        found.ok().filter(|_| is_provable).ok_or(error)
    };
    Ok(Document { text: text.to_owned(), entities: in_characters.or_else(in_units)? })
}

fn entities(
    text: &[char],
    mentions: &[&Resource],
    to_character: impl Fn(usize) -> Option<usize>,
) -> Result<Vec<Entity>> {
    let entity = |mention: &&Resource| {
        let Resource { name, anchor, types, links, .. } = mention;
        let lacking = || format!("{name} needs a nif:beginIndex and a nif:endIndex");
        let (begin, end) = mention.offsets().with_context(lacking)?;
        let span = to_character(begin).zip(to_character(end));
        let Some((start, end)) = span.filter(|&(start, end)| start < end && end <= text.len())
        else {
            bail!("{name} is at {begin} to {end}, in a text of {} characters", text.len());
        };
        if let Some(anchor) =
            anchor.as_ref().filter(|it| !it.chars().eq(text[start..end].iter().copied()))
        {
            let found = String::from_iter(&text[start..end]);
            bail!("{name} is anchored to `{anchor:.100}`, but its offsets give `{found:.100}`");
        }
        Ok(Entity { start, end, types: types.clone(), links: links.clone() })
    };
    mentions.iter().map(entity).collect()
}
