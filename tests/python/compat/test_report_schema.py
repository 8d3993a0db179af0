"""Reports against docs/report.schema.json."""

import json

import jsonschema

import burnish
from tests.support import QUICK, REPOSITORY, classifier, features, reference


def closed(schema):
    """With no keys but those that it describes."""
    if isinstance(schema, list):
        return list(map(closed, schema))
    if not isinstance(schema, dict):
        return schema
    return {key: closed(part) for key, part in schema.items()} | (
        {"additionalProperties": False} if "properties" in schema and "type" in schema else {}
    )


def test_every_report_follows_the_schema():
    schema = json.loads((REPOSITORY / "docs" / "report.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    model, x = classifier(hidden=64), features(400)
    labels = reference(model, x=x).argmax(1)
    lossy = burnish.optimize(model, x, labels, max_drop=0.05, threads=1, machine="here")
    served = burnish.optimize(model, x, goal="throughput", max_latency=1, **QUICK)
    results = [
        lossy,
        served,
        burnish.verify(lossy, x, labels),
        burnish.quantize(model, x, threads=1),
    ]
    for result in results:
        jsonschema.validate(result.report, closed(schema))
    for stored in (REPOSITORY / "tests" / "packages").glob("*/manifest.json"):
        jsonschema.validate(json.loads(stored.read_text())["report"], schema)
