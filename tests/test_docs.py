"""Runs the examples in the manual, and follows its links."""

import re
import tomllib

import pytest

from tests.manual import BLOCK, NEED_THE_ENGINE, ROOT, follow
from tests.omni_config.rules.examples import invoke

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDES = [page for page in PAGES if page.parent.name == "guides" and page.name not in NEED_THE_ENGINE]
WITH_EXAMPLES = [page for page in PAGES if page in GUIDES or "```console" in page.read_text()]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples(page, tmp_path):
    assert follow(page, tmp_path, HF_HUB_OFFLINE="1") == page.read_text(), f"run: python -m tests.manual {page}"
    for settings in tmp_path.rglob("pyproject.toml"):
        assert invoke(settings.parent, "check", "--pipeline=voxcpm2").stderr == ""


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        linked = page.parent / file if file else page
        assert linked.exists(), file
        assert not anchor or anchor in anchors(linked), anchor


def test_the_contributing_page_names_only_what_exists():
    text = (ROOT / "CONTRIBUTING.md").read_text()
    paths = re.findall(r"`([\w.]+/[\w./]*|\w+\.toml)`", text)
    assert len(paths) > 30
    assert [path for path in paths if not (ROOT / path).exists()] == []
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"`make ([\w-]+)", text)) <= set(targets)


@pytest.mark.parametrize("package", ["omni_config", "omni_launch"])
def test_the_map_has_a_row_for_each_layer(package):
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    layers = next(contract["layers"] for contract in contracts if contract.get("containers") == [package])
    first_cells = re.findall(r"^\| (.*?) \|", (ROOT / "CONTRIBUTING.md").read_text(), re.MULTILINE)
    rows = [set(names) for cell in first_cells if (names := re.findall(rf"{package}/(\w+)", cell))]
    assert rows == [set(re.findall(r"\w+", layer)) for layer in reversed(layers)]
