"""The built-in benchmarks, on large files."""

import json
import math
from collections.abc import Iterator

from meter import Bench, component
from results import read_one
from servers import nginx, oxigraph

IRI = "http://example.org/"


def qald(questions: int) -> Iterator[str]:
    def question(number: int) -> object:
        row = {"x": {"type": "uri", "value": f"{IRI}{number}"}}
        return {
            "id": number,
            "question": [{"language": "en", "string": f"{IRI}{number}"}],
            "answers": [{"head": {"vars": ["x"]}, "results": {"bindings": [row]}}],
        }

    yield json.dumps({"questions": [question(it) for it in range(questions)]})


def alignment(links: int) -> Iterator[str]:
    yield '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><Alignment>'
    for it in range(links):
        yield (
            f'<map><Cell><entity1 rdf:resource="{IRI}a{it}"/>'
            f'<entity2 rdf:resource="{IRI}b{it}"/><relation>=</relation></Cell></map>\n'
        )
    yield "</Alignment></rdf:RDF>"


def answers(bench: Bench) -> None:
    count = bench.size(20_000)
    size = f"{count:,} questions"
    run = f"run answers {component('lines')} -p in_flight=0 -p gold="

    def objects(answer: str) -> Iterator[str]:
        for it in range(count):
            item = {"id": f"q{it}", "question": f"{it}|a|b", "answer": f"{it}|{answer}"}
            yield json.dumps(item) + "\n"

    bench.write("gold.jsonl", objects("b|a"))
    bench.write("corrected.jsonl", objects("a|c"))
    with bench.step("`answers`: JSON Lines", size):
        bench.expect(f"{run}gold.jsonl -p scorer=set", tasks_correct=count)
    with bench.step("`evaluate`", size):
        line = "evaluate 1 -p gold=corrected.jsonl"
        bench.expect(line, tasks_wrong=count, micro_recall=2 / 3)
    rows = (f"word {it},word {it}\n" for it in range(count))
    bench.write("gold.csv", ["question,answer\n", *rows])
    with bench.step("`answers`: CSV", size):
        bench.expect(f"{run}gold.csv", tasks_correct=count)
    bench.write("gold.json", qald(count))
    with bench.step("`answers`: QALD", size):
        bench.expect(f"{run}gold.json", tasks_correct=count, qald_f1=1)
    bench.write("gold.rdf", alignment(count))
    with bench.step("`answers`: an alignment", f"{count:,} links"):
        line = f"run answers {component('linker')} -p gold=gold.rdf -s links=gold.rdf"
        bench.expect(line, micro_f1=1)


def nif(documents: int, sentences: int) -> Iterator[str]:
    yield "@prefix : <http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#> .\n"
    sentence = "Åse and Bree. "
    for it in range(documents):
        yield f'<{IRI}{it}> a :Context ; :isString "{it:09} {sentence * sentences}" .\n'
        for start in range(18, 18 + len(sentence) * sentences, len(sentence)):
            yield (
                f'<{IRI}{it}#{start}> :referenceContext <{IRI}{it}> ; :anchorOf "Bree" ;'
                f" :beginIndex {start} ; :endIndex {start + 4} .\n"
            )


def extraction(bench: Bench) -> None:
    count = bench.size(2_000)
    size, run = f"{count:,} documents", f"run extraction {component('capitals')}"
    run += " -p rates=0"
    with bench.step("`extraction`: generated", size):
        line = f"{run} -p documents={count}"
        bench.expect(line, tasks_answered=count, responses_unreadable=0)
    sentence = "the O\nroad O\nto O\nBree{} B-LOC\nis O\nlong O\n\n"
    documents = ("-DOCSTART- O\n\n" + sentence.format(it) * 10 for it in range(count))
    bench.write("gold.conll", documents)
    with bench.step("`extraction`: CoNLL", size):
        line = f"{run} -p gold=gold.conll"
        bench.expect(line, tasks_answered=count, spotting_micro_f1=1)
    for name, shape, (texts, entities) in [
        ("NIF", size, (count, 5)),
        ("NIF, one long document", f"{count:,} entities", (1, count)),
    ]:
        bench.write("gold.ttl", nif(texts, entities))
        with bench.step(f"`extraction`: {name}", shape):
            line = f"{run} -p gold=gold.ttl"
            bench.expect(line, tasks_answered=texts, spotting_micro_f1=1)


def http(bench: Bench) -> None:
    rows, kinds = bench.size(10_000), bench.size(500)
    request = '[[request]]\nname = "{0}"\npath = "/?say={0}"\n'
    bench.write("rows.csv", ["id,name\n", *(f"{it},n{it}\n" for it in range(rows))])
    checked = 'data = "rows.csv"\njson = { "" = "{{id}}" }\n'
    bench.write("rows.toml", ['[[request]]\npath = "/?say={{id}}"\n', checked])
    bench.write("kinds.toml", map(request.format, range(kinds)))
    with nginx(bench) as url:
        run = f"run http {url}/ -p duration=1h -p requests={rows} -p scenario="
        with bench.step("`http`: a file of rows", f"{rows:,} rows"):
            bench.expect(f"{run}rows.toml", tasks_correct=rows)
        with bench.step("`http`: kinds of request", f"{kinds:,} kinds"):
            result = bench.expect(f"{run}kinds.toml", tasks_answered=rows)
            assert len(result["requests"]) == kinds


def sparql(bench: Bench) -> None:
    count, triples = bench.size(1_000), bench.size(30_000)
    size = f"{count:,} queries"

    def facts(subjects: int) -> Iterator[str]:
        return (f'<{IRI}{it}> <{IRI}p> "{it}" .\n' for it in range(subjects))

    bench.write("data.nt", facts(count))
    for it in range(count):
        bench.write(f"queries/q{it}.rq", [f"SELECT ?o {{ <{IRI}{it}> ?p ?o }}\n"])
        bench.write(f"expected/q{it}.tsv", [f'?o\n"{it}"\n'])
    bench.write("all.rq", (f"ASK {{ <{IRI}{it}> ?p ?o }}\n" for it in range(count)))
    with oxigraph(bench, "data.nt") as url:
        line = f"run sparql {url} -p queries=queries -p expected=expected"
        with bench.step("`sparql`: a folder, with expected results", size):
            bench.expect(line, tasks_correct=count)
        with bench.step("`sparql`: the same, with its table as text", size):
            assert "q0" in bench.smial(line).read_text()
        with bench.step("`sparql`: one file, with a reference store", size):
            line = f"run sparql {url} -p queries=all.rq -p reference={url}"
            bench.expect(line, tasks_correct=count)
    read_one(bench, "Many queries", size, count, "q0")
    bench.write("large.nt", facts(triples))
    bench.write("everything.rq", ["SELECT * { ?s ?p ?o }"])
    with bench.step("`sparql`: Oxigraph loads and gives all", f"{triples:,} triples"):
        line = "run sparql oxigraph -p data=large.nt -p queries=everything.rq"
        assert bench.expect(line, queries_succeeded=1)["queries"][0]["rows"] == triples


def rules(bench: Bench) -> None:
    count = bench.size(5_000)
    for engine in "sqlite", "swi-prolog":
        with bench.step(f"`rules`: DBLP on {engine}", f"{count:,} publications"):
            line = f"run rules {engine} -p test=dblp/publications{count}"
            bench.expect(line, tasks_correct=1, queries_failed=0)
    facts = bench.size(20_000)
    program = "aunt(X,Z) :- parent(X,Y), sister(Y,Z).\n?- aunt(X,Z).\n"
    people = (f"parent(a{it},b{it}). sister(b{it},c{it}).\n" for it in range(facts))
    bench.write("family.dl", [program, *people])
    with bench.step("`rules`: a file of facts on sqlite", f"{2 * facts:,} facts"):
        result = bench.expect("run rules sqlite -p data=family.dl", tasks_correct=1)
        assert facts in [it.get("rows") for it in result["queries"]]


def geographica(bench: Bench) -> None:
    # The data grows with the square of `n`.
    n = round(math.sqrt(bench.size(100**2)))
    with bench.step("`generate geographica`", f"n = {n}"):
        bench.smial(f"generate geographica -p n={n} -o map")
        assert sum(it.stat().st_size for it in bench.folder.glob("map/*")) > 1000 * n**2
    n = max(4, round(math.sqrt(bench.size(12**2))))
    with bench.step("`geographica`: selections on Oxigraph", f"n = {n}"):
        line = "run geographica oxigraph -p preset=quick -p queries=Synthetic_Selection"
        result = bench.expect(f"{line} -p cold_runs=0 -p n={n}", queries_failing=0)
        assert result["kpis"]["queries_passed"] > 0


CASES = [answers, extraction, http, sparql, rules, geographica]
