//! Links between entities: the cells of an Alignment file, or `owl:sameAs` triples.

use oxrdf::{NamedOrBlankNode, Term, Triple};
use roxmltree::{Document, Node, ParsingOptions};
use smial_sdk::{Context, Result};
use smial_sparql_results::Entities;

const SAME_AS: &str = "http://www.w3.org/2002/07/owl#sameAs";
const EQUIVALENT: &str = "=";
/// The relation of a pair that the OAEI's references count neither for a system nor against it.
const UNDECIDED: &str = " ? ";

/// The links that an undecided one stands for: itself, and the equivalence of its ends.
pub fn undecided(member: &str) -> Option<[String; 2]> {
    let (from, to) = member.split_once(UNDECIDED)?;
    Some([member.to_owned(), link(from, EQUIVALENT, to)])
}

pub fn read(text: &str) -> Result<Vec<String>> {
    if !is_xml(text) {
        return same_as(smial_gold::turtle(text)?);
    }
    Entities::default().check(text.as_bytes())?;
    // Published Alignment files are seldom valid RDF/XML, so they are read as plain XML.
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(text, options)?;
    if document.descendants().any(|node| is_named(node, "Alignment")) {
        let cells = document.descendants().filter(|node| is_named(*node, "Cell"));
        let place = |node: Node| format!("line {}", document.text_pos_at(node.range().start).row);
        return cells.map(|node| cell(node).with_context(|| place(node))).collect();
    }
    let parser = oxrdfxml::RdfXmlParser::new().lenient().with_base_iri(smial_gold::BASE_IRI)?;
    same_as(parser.for_slice(text).map(|triple| Ok(triple?)))
}

/// Turtle may start with `<` too, but has no space in what follows up to the `>`.
fn is_xml(text: &str) -> bool {
    let tag = text.strip_prefix('<').and_then(|rest| rest.split('>').next()).unwrap_or_default();
    tag.starts_with(['?', '!']) || tag.contains(char::is_whitespace) || tag == "Alignment"
}

fn is_named(node: Node<'_, '_>, name: &str) -> bool {
    node.tag_name().name().eq_ignore_ascii_case(name)
}

fn cell(cell: Node<'_, '_>) -> Result<String> {
    let child = |name| cell.children().find(|node| is_named(*node, name));
    let entity = |name| {
        let mut attributes = child(name).into_iter().flat_map(|node| node.attributes());
        let iri = attributes.find(|attribute| attribute.name() == "resource");
        iri.map(|iri| iri.value().trim()).with_context(|| format!("the cell names no {name}"))
    };
    let relation = child("relation").and_then(|node| node.text()).map(str::trim);
    let relation = relation.filter(|it| !it.is_empty() && *it != SAME_AS).unwrap_or(EQUIVALENT);
    Ok(link(entity("entity1")?, relation, entity("entity2")?))
}

fn same_as(triples: impl Iterator<Item = Result<Triple>>) -> Result<Vec<String>> {
    let mut links = Vec::new();
    for triple in triples {
        let Triple { subject, predicate, object } = triple?;
        if let (NamedOrBlankNode::NamedNode(from), SAME_AS, Term::NamedNode(to)) =
            (subject, predicate.as_str(), object)
        {
            links.push(link(from.as_str(), EQUIVALENT, to.as_str()));
        }
    }
    Ok(links)
}

/// A link reads the same from either end.
fn link(from: &str, relation: &str, to: &str) -> String {
    match relation {
        EQUIVALENT if to < from => format!("{to} = {from}"),
        ">" => format!("{to} < {from}"),
        _ => format!("{from} {relation} {to}"),
    }
}
