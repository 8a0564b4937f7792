"""The validation report's section on a classification or one-class target."""

from calibrant.evaluate.class_validation import ClassValidation
from calibrant.evaluate.classification_metrics import format_percent
from calibrant.evaluate.standards import INADEQUATE, tabulate_checks
from calibrant.report.page.blocks import Callout, DefinitionList, Section, Table, Tone
from calibrant.report.sections.classification import confusion
from calibrant.report.sections.validation_levels import build_level_table, make_headline_sentence


def build_class_validation_section(target: ClassValidation, tone: Tone) -> Section:
    """Return one target's outcome, confusion matrix, rates and checklist."""
    results, outcomes = target.results, {check.outcome for check in target.checks}
    outcomes |= set() if target.passed else {"fail"}
    titles = {"correct": "Right", "rejected": "Rejected"}
    if results.n_known == 1:
        titles = {"sensitivity": "Genuine accepted", "specificity": "Others rejected"}
    advice_by_outcome = {
        "fail": "Check the labels of the misjudged samples and the instrument. If both are right, "
        "add such samples to the calibration and fit again.",
        "review": "Some figures are below their limit, though chance could explain it.",
        INADEQUATE: "The samples do not prove every figure: see the checklist.",
    }
    advice = [advice_by_outcome[key] for key in advice_by_outcome if key in outcomes]
    checks = tabulate_checks(target.checks).drop(columns="standard").rename(columns=str.capitalize)
    note = "A rate fails when even the top of its 95% interval is below the limit."
    return Section(
        target.name,
        [
            Callout(tone, make_headline_sentence(target), [*target.explain_outcome(), *advice]),
            build_level_table(target, titles, format_percent),
            confusion.plot_nearest_class_distances(results),
            confusion.plot_detection_rate(results, target.adulterant)
            if target.adulterant
            else None,
            confusion.build_confusion_table(results, "Answers"),
            confusion.build_sensitivity_specificity_table(results, "Sensitivity and specificity"),
            Table(checks, "Checklist", note, badge_columns=["Outcome"], collapsed=len(checks) > 25),
            *confusion.build_misclassification_tables(results, target.scans, "validation.json"),
            DefinitionList({"Model": target.description}),
        ],
    )
