// The Calibrate screen's sidebar: a preview of the run, and the button that starts it.

import { h } from "preact";
import { Button } from "../components/button.js";
import { CommandPreview } from "../components/command.js";
import { SelectField } from "../components/fields.js";
import { formatCount, formatList, formatRange } from "../format.js";
import { getOptionLabel } from "../options.js";
import { renderQuery, useApiQuery } from "../query.js";
import { navigate } from "../router.js";
import { getSource, settings, startJob } from "../store.js";
import { updatePlan } from "./calibrate-plan.js";

/** @param {{dataset: Dataset, plan: Plan}} props */
export function RunPanel({ dataset, plan }) {
  const { ranges } = settings.value;
  const source = getSource("data");
  const sampleIds = new Set(dataset.ids);
  const exclusions = Object.entries(settings.value.excluded).filter(([id]) => sampleIds.has(id));
  const action = { action: "fit", source, plan, ranges, excluded: Object.fromEntries(exclusions) };
  const hasTarget = plan.targets.length > 0;
  const previewQuery = useApiQuery("preview_study", hasTarget ? { action } : null);
  const startRun = async () => navigate(`results/${await startJob(action)}`);
  const renderExploreLink = (/** @type {string} */ text) => h("a", { href: "#/explore" }, text);

  return h(
    "aside",
    null,
    h("h2", null, "This run"),
    h(
      "p",
      null,
      "Uses ",
      renderExploreLink(
        ranges.map((range) => formatRange(range, dataset.axis)).join(", ") || "the whole spectrum",
      ),
      exclusions.length > 0 && [
        ", with ",
        renderExploreLink(`${formatCount(exclusions.length, "sample")} excluded`),
      ],
      ".",
    ),
    !source.test.length && h(SplitField, { dataset, plan }),
    h(GroupField, { dataset, plan }),
    h(
      "div",
      { class: "study-preview", "aria-busy": previewQuery.isLoading },
      renderQuery(
        previewQuery,
        (previews) =>
          previews.map((preview) =>
            h(TargetPreview, { key: preview.target, preview, showsName: previews.length > 1 }),
          ),
        "Looking for groups",
      ),
    ),
    h(
      Button,
      { class: "primary large", disabled: !hasTarget, onClick: startRun },
      hasTarget ? "Calibrate" : "Pick what to predict",
    ),
    h(CommandPreview, { action: hasTarget ? action : null, shownError: previewQuery.error }),
  );
}

/** @param {{dataset: Dataset, plan: Plan}} props */
function SplitField({ dataset, plan }) {
  /** @type {LabeledOption[]} */
  const options = dataset.columns
    .filter(({ role }) => role === "split")
    .map(({ name }) => [name, `Rows marked test in “${name}”`]);
  if (!options.length) return null;
  return h(SelectField, {
    label: getOptionLabel("split"),
    options: [...options, ["", "None: use every row"]],
    value: plan.split,
    onChange: (split) => updatePlan({ split }),
  });
}

/** @param {{dataset: Dataset, plan: Plan}} props */
function GroupField({ dataset, plan }) {
  const columnNames = dataset.columns
    .filter(({ name, role }) => role !== "split" && !plan.targets.includes(name))
    .map(({ name }) => name);
  return h(SelectField, {
    label: getOptionLabel("group"),
    options: [
      ["", "Find lots and replicates for me"],
      ...columnNames,
      ["none", "Only scans of one sample"],
    ],
    value: plan.group,
    onChange: (group) => updatePlan({ group: group || null }),
  });
}

/**
 * How the run will split, group and filter the rows for one target.
 * @param {{preview: StudyPreview, showsName: boolean}} props
 */
function TargetPreview({ preview, showsName }) {
  const {
    target,
    n_calibration,
    n_test,
    n_groups,
    group_sources: groupSources,
    gross_errors: grossErrorIds,
  } = preview;
  const validationText = n_test ? `${n_test} to test` : "checked by cross-validation";
  const sizeText = `${formatCount(n_calibration, "spectrum", "spectra")} to calibrate, ${validationText}`;
  const sourceText = groupSources.length ? `, found through ${groupSources.join(" and ")}` : "";
  const groupText =
    n_groups < n_calibration
      ? `They form ${formatCount(n_groups, "group")}${sourceText}. No group is split between fitting and checking.`
      : "No related samples were found.";
  return [
    h("p", null, h("strong", null, showsName && `${target}: `, sizeText)),
    h("p", { class: "note" }, groupText),
    grossErrorIds.length > 0 &&
      h(
        "p",
        { class: "callout compact caution" },
        `Set aside as likely blunders: ${formatList(grossErrorIds, 3)}.`,
      ),
  ];
}
