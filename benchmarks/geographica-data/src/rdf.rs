//! A user's file of RDF.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use flate2::read::MultiGzDecoder;
use geo::{CoordsIter, Geometry};
use oxrdf::{GraphName, Literal, NamedNode, Term, Triple};
use oxrdfio::{RdfFormat, RdfParser, RdfSerializer};
use smial_files::extension;
use smial_sparql_results::Entities;
use smial_stores::{Selection, data_files};
use wkt::TryFromWkt;

/// Collections are parsed by recursion.
const MAX_WKT_DEPTH: i32 = 32;

/// A file in any syntax of RDF, plain or in gzip. Its own graph names are ignored.
#[derive(Clone, Debug)]
pub struct Given {
    /// Its name without extensions.
    pub(crate) stem: String,
    pub(crate) path: PathBuf,
    pub(crate) format: RdfFormat,
    /// The graph that a store is to have it in.
    pub graph: Option<String>,
}

impl Given {
    /// Those in a folder, or the one that `path` is.
    pub(crate) fn all_in(path: &Path) -> Result<Vec<Self>> {
        let given = |(name, path): (PathBuf, PathBuf)| {
            let name = if extension(&name) == "gz" { name.with_extension("") } else { name };
            let format = RdfFormat::from_extension(&extension(&name)).context("it is not RDF")?;
            let stem = name.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            Ok(Self { stem, path, format, graph: None })
        };
        data_files(path, Selection::Rdf)?.into_iter().map(given).collect()
    }

    /// That of its [copy](Self::write).
    pub fn name(&self) -> String {
        format!("{}.{}", self.stem, if self.graph.is_some() { "nq" } else { "nt" })
    }

    /// Writes it as a store is to load it, and gives the number of triples.
    pub fn write(&self, out: &mut dyn Write) -> Result<u64> {
        let graph = self.graph.as_ref().map(|iri| NamedNode::new_unchecked(iri).into());
        let graph = graph.unwrap_or(GraphName::DefaultGraph);
        let mut writer = RdfSerializer::from_format(RdfFormat::NQuads).for_writer(out);
        let mut triples = 0;
        self.read(|triple| {
            triples += 1;
            Ok(writer.serialize_quad(triple.as_ref().in_graph(&graph))?)
        })?;
        writer.finish()?;
        Ok(triples)
    }

    /// Visits each triple. WKT comes without the IRI of its reference system.
    pub(crate) fn read(&self, mut visit: impl FnMut(Triple) -> Result<()>) -> Result<()> {
        let mut read = || {
            let file = File::open(&self.path)?;
            let mut bytes: BufReader<Box<dyn Read>> =
                BufReader::new(match &*extension(&self.path) {
                    "gz" => Box::new(MultiGzDecoder::new(file)),
                    _ => Box::new(file),
                });
            if bytes.fill_buf()?.starts_with("\u{feff}".as_bytes()) {
                bytes.consume(3);
            }
            let bytes: Box<dyn Read> = match self.format {
                RdfFormat::RdfXml => Box::new(Entities::checked(bytes)),
                _ => Box::new(bytes),
            };
            for quad in RdfParser::from_format(self.format).for_reader(bytes) {
                let mut triple = Triple::from(quad?);
                if let Term::Literal(literal) = &mut triple.object
                    && literal.datatype().as_str().ends_with("geosparql#wktLiteral")
                    && literal.value().trim_start().starts_with('<')
                {
                    *literal = Literal::new_typed_literal(
                        without_crs(literal.value())?,
                        literal.datatype(),
                    );
                }
                visit(triple)?;
            }
            anyhow::Ok(())
        };
        read().with_context(|| self.path.display().to_string())
    }
}

/// An IRI or a literal's text, as a [`Reading`](crate::Reading) gets it.
pub fn text(term: &Term) -> &str {
    match term {
        Term::NamedNode(node) => node.as_str(),
        Term::Literal(literal) => literal.value(),
        Term::BlankNode(_) => "_:",
    }
}

/// The object of a triple, as a geometry.
pub fn shape_of(triple: &Triple) -> Result<Geometry> {
    parse_wkt(text(&triple.object)).with_context(|| format!("the WKT of {}", triple.subject))
}

pub fn parse_wkt(text: &str) -> Result<Geometry> {
    let text = without_crs(text)?;
    let mut depths = text.bytes().scan(0, |depth, byte| {
        *depth += i32::from(byte == b'(') - i32::from(byte == b')');
        Some(*depth)
    });
    ensure!(depths.all(|it| it <= MAX_WKT_DEPTH), "it nests over {MAX_WKT_DEPTH} deep");
    let shape = Geometry::<f64>::try_from_wkt_str(text).map_err(|error| anyhow!("{error}"))?;
    let is_on_earth = shape.coords_iter().all(|it| it.x.abs() <= 360.0 && it.y.abs() <= 360.0);
    ensure!(is_on_earth, "its coordinates are not degrees");
    Ok(shape)
}

/// The original's runs drop the IRI too, and read the longitude first.
fn without_crs(wkt: &str) -> Result<&str> {
    let Some((crs, rest)) = wkt.trim().strip_prefix('<').and_then(|it| it.split_once('>')) else {
        return Ok(wkt.trim());
    };
    ensure!(crs.ends_with("/CRS84") || crs.ends_with("/4326"), "<{crs:.100}> is not WGS 84");
    Ok(rest.trim_start())
}
