from dataclasses import replace

import numpy as np
import pytest

from unstained import Finding
from unstained.export.statement import Statement
from unstained.model.intake import as_specimen
from unstained.raman import phantom
from unstained.report.card import card_rows
from unstained.report.specimen import specimen_page


@pytest.fixture
def normal():
    return phantom.simulate(["normal"] * 10, np.random.default_rng(0))


def panels(page):
    return {panel.title: panel for section in page.sections for panel in section.panels}


def test_the_odd_usable_field_of_a_non_diagnostic_specimen_shows_no_score(raman_model, normal):
    normal.intensities[2:] = 500
    specimen = as_specimen(normal)
    diagnosis = raman_model.diagnose(specimen)
    assert diagnosis.finding is Finding.NON_DIAGNOSTIC
    assert diagnosis.fields_used
    rows = panels(specimen_page(raman_model, specimen, diagnosis))["Fields"].rows
    assert {cell for row in rows for cell in row[1:4]} == {""}


def test_rounding_never_makes_a_certainty_or_hides_a_small_focus(raman_model, normal):
    specimen = as_specimen(normal)
    diagnosis = replace(
        raman_model.diagnose(specimen),
        finding=Finding.TUMOUR,
        verdict="high-grade",
        probabilities={"normal": 0.0, "low-grade": 0.002, "high-grade": 0.998},
        tumour_fraction=0.003,
    )
    page = specimen_page(raman_model, specimen, diagnosis)
    assert panels(page)["Probabilities"].categories == ["normal <1%", "low-grade <1%", "high-grade >99%"]
    assert ["Assessed tissue that looks like tumour", "<1%"] in panels(page)["Tally"].rows
    exported = str(Statement(diagnosis.summary(), phantom_specimen=True))
    assert "<1% of the assessed tissue" in exported
    assert page.conclusion[0] == "Verdict: high-grade (probability >99%)."
    assert page.conclusion[0] in exported


def test_a_model_that_keeps_training_fields_is_not_said_to_keep_patient_ids(raman_model):
    keeping = replace(raman_model, validation={**raman_model.validation, "keeps_training_fields": True})
    assert "some training fields, and no patient id" in dict(card_rows(keeping))["Privacy"]
