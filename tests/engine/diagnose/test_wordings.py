"""Holds the signatures and the known defects against the source of the installed release."""

import sysconfig
from pathlib import Path

from omni_config.diagnosis.signatures import signatures
from omni_config.releases.defects import defects
from tests.engine.diagnose.sources import claimed_source, holds, libc_messages, phrases, shows_defect

PACKAGES = Path(sysconfig.get_path("purelib"))
WORDINGS = [wording for signature in signatures().values() for wording in signature.says]


def test_each_wording_stands_in_the_source_that_it_claims(target):
    claims = [(wording, source) for wording in WORDINGS if (source := claimed_source(wording, PACKAGES, target))]
    assert len(claims) > len(WORDINGS) / 3
    assert [(text, it.source) for it, source in claims for text in phrases(it) if not holds(source, text)] == []


def test_the_wordings_of_the_c_library():
    own = [wording.template for wording in WORDINGS if wording.source == "libc"]
    assert [template for template in own if not template.startswith(tuple(libc_messages()))] == []


def test_each_defect_is_in_the_releases_that_it_names_and_gone_after_them(target):
    begun = [defect for defect in defects() if defect.since <= target]
    assert [defect.name for defect in begun if shows_defect(defect, PACKAGES) != defect.affects(target)] == []
