"""docs/compatibility.md lists the promised interface. Entries may be added to it, and never go."""

import dataclasses
import importlib
import inspect
import re

from tests.support import REPOSITORY

MODULES = ["burnish", "burnish.jax", "burnish.ray"]


def listed(language):
    """Each entry of that block as one line. Its later lines are indented."""
    page = (REPOSITORY / "docs" / "compatibility.md").read_text()
    block = re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]
    return re.sub(r"\n +", " ", block).splitlines()


def parameters_of(function):
    bare = [
        p.replace(default=p.empty, annotation=p.empty)
        for p in inspect.signature(function).parameters.values()
        if p.name != "self"
    ]
    return str(inspect.Signature(bare))


def members_of(kind):
    fields = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    for name in sorted({*fields, *vars(kind), *inspect.get_annotations(kind)}):
        if not name.startswith("_"):
            member = vars(kind).get(name)
            yield name + (parameters_of(member) if inspect.isfunction(member) else "")


def python_entries():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            item, path = getattr(module, name), f"{module.__name__}.{name}"
            if not inspect.isclass(item):
                yield path + parameters_of(item)
                continue
            arguments = parameters_of(item) if name in ("Call", "Job") else ""
            members = ", ".join(members_of(item))
            yield path + arguments + (f": {members}" if members else "")


def command_entries(cli):
    listing = cli("--help").expect(0).out.partition("SUBCOMMANDS:")[2]
    flags = {}
    for command in re.findall(r"^  ([a-z]+) ", listing, re.MULTILINE):
        text = cli(command, "--help").expect(0).out
        found = re.findall(r"^ {2,12}(?:(-\w), +)?(--[\w-]+)", text, re.MULTILINE)
        flags[command] = [flag for pair in found for flag in pair if flag]
    common, for_samples = flags["doctor"], [f for f in flags["quantize"] if f in flags["export"]]
    for_samples = for_samples[for_samples.index("--image-size") :]
    for_samples = [flag for flag in for_samples if flag not in common]
    yield " ".join(["COMMON:", *common])
    yield " ".join(["SAMPLES:", *for_samples])
    for command, own in flags.items():
        groups = {"SAMPLES": for_samples, "COMMON": common}
        groups = {name: group for name, group in groups.items() if set(group) <= set(own)}
        rest = [flag for flag in own if not any(flag in group for group in groups.values())]
        yield " ".join(["burnish", command, *rest, *groups])


def test_the_page_lists_pythons_interface():
    assert list(python_entries()) == listed("python")


def test_the_page_lists_the_flags(cli):
    assert list(command_entries(cli)) == listed("sh")


def test_every_link_in_the_docs_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    broken = []
    for page in [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
