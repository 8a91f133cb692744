"""The engine's `/metrics` page as plain data."""

from collections import defaultdict
from typing import NamedTuple


class Series(NamedTuple):
    name: str
    stage: str
    replica: str


Scrape = dict[Series, float]


def parse_scrape(page: str) -> Scrape:
    """Each metric summed over its other labels. Raises ValueError if this is no Prometheus page."""
    from prometheus_client.parser import text_string_to_metric_families

    # Most of the page is histograms, which are slow to parse.
    lines = (line for line in page.splitlines() if line.startswith("vllm") and "_bucket{" not in line)
    scrape: Scrape = defaultdict(float)
    for family in text_string_to_metric_families("\n".join(lines)):
        for sample in family.samples:
            series = Series(sample.name, sample.labels.get("stage", ""), sample.labels.get("replica", ""))
            scrape[series] += sample.value
    return dict(scrape)


def total(scrape: Scrape, name: str, stage: str | None = None) -> float:
    return sum(value for series, value in scrape.items() if series.name == name and stage in (None, series.stage))
