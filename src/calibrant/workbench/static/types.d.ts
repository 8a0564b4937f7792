// The JSON that the server sends and accepts, and a few types that many modules use.
// Property names are the server's keys, many of which are stored in a project's files.

type Children = import("preact").ComponentChildren;
type LabeledOption = [value: string, label: string];
type SelectOption = string | LabeledOption;
type Tile = [label: string, value: string, detail: string];
type Limits = [lower: number | null, upper: number | null];
type Interval = [number, number];
type ReadOptions = Record<string, string | boolean>;

interface OptionPart {
  type: "option";
  name: string;
  value: null | boolean | string | number | string[];
}

type MessagePart =
  | string
  | OptionPart
  | { type: "samples"; ids: string[]; rest: string }
  | { type: "path"; text: string };

/** A structured message, or plain text. */
type Message = string | { code: string; text: string; parts: MessagePart[] };

interface Source {
  spectra: string[];
  references: string | null;
  test: string[];
  reading: ReadOptions;
}

interface Upload {
  source: Source;
  model: string | null;
}

interface Plan {
  targets: string[];
  kind: string | null;
  genuine: string | null;
  group: string | null;
  split: string | null;
  weight: string | null;
  where: string[];
  units: Record<string, string>;
  study: string;
  tables: Record<string, any>;
}

interface PredictionOptions {
  model: string | null;
  limits: Record<string, Limits>;
  claimed: string | null;
  average: boolean;
  resample: boolean;
}

interface Settings {
  sources: Record<string, Source>;
  ranges: Interval[];
  excluded: Record<string, string>;
  plan: Plan;
  routine: PredictionOptions;
}

interface ErrorDetails {
  message: Message;
  code?: string | null;
  source?: string | null;
  option?: string | null;
  choices?: string[];
}

interface TargetSummary {
  name: string;
  unit: string;
  usable: boolean;
  headline: string;
  cv: Record<string, number>;
  test: Record<string, number> | null;
}

interface Job {
  number: number;
  serial: number;
  created: string;
  action: { action: string } & Record<string, any>;
  command: string;
  out: string;
  state: "running" | "done" | "failed" | "cancelled" | "interrupted";
  progress: { stage: string; share: number; seconds_left: number | null } | null;
  problem: ErrorDetails | null;
  notes: Message[];
  written: number | null;
  summary: { study: string; targets: TargetSummary[]; files: string[] } | null;
}

interface ProjectState {
  name: string;
  folder: string;
  settings: Settings;
  jobs: Job[];
}

interface AxisView {
  positions: number[];
  gaps: number[];
  unit: string | null;
  layout: any;
}

interface Column {
  name: string;
  role: "quantity" | "class" | "split" | "label";
  cells: string[];
  numbers: (number | null)[] | null;
  levels: [string, number][];
  samples: number;
}

interface Dataset {
  ids: string[];
  samples: number;
  axis: AxisView;
  quantity: string | null;
  columns: Column[];
  problems: Message[];
}

interface Parameter {
  name: string;
  default: unknown;
  choices: (string | boolean)[];
  is_numeric: boolean;
}

interface Method {
  name: string;
  text: string;
  kinds: string[] | null;
  settings: Parameter[];
}

interface Catalogue {
  studies: { name: string; recipe: boolean; text: string }[];
  methods: Record<string, Method[]>;
  tables: Record<string, Parameter[]>;
}

type Step = { method: string } & Record<string, unknown>;

interface Table {
  columns: string[];
  rows: string[][];
  total: number;
}

interface ModelView {
  targets: { name: string; unit: string | null; kind: string; classes: string[] }[];
  text: string;
}

type NullableNumbers = (number | null)[];

interface Pca {
  rows: number[];
  axis: AxisView;
  scores: NullableNumbers[];
  shares: number[];
  loadings: number[][];
  t2: NullableNumbers;
  q: NullableNumbers;
  limits: [number | null, number | null];
}

interface ScanChecks {
  reasons: string[];
  duplicates: number[];
  keep: Interval[] | null;
}

interface StudyPreview {
  target: string;
  n_calibration: number;
  n_test: number;
  n_groups: number;
  group_sources: string[];
  gross_errors: string[];
}

interface SampleView {
  results: { target: string; reference: string | number; predicted: string | number }[];
  reasons: Message[];
  is_test: boolean;
  charts: Chart[];
}

interface ActiveModel extends ModelView {
  path: string;
}

interface ExploreView {
  source: Source;
  ranges: Interval[];
  excluded: string[];
  pretreat: string[];
}

/** What Explore has loaded for `view`. `spectra.values` has a row for every scan, excluded or not. */
interface Exploration {
  view: ExploreView;
  pca: Pca;
  spectra: { axis: AxisView; quantity: string | null; values: Float32Array };
}

interface Chart {
  title: string;
  caption: Message;
  data: any[];
  layout: any;
}

interface ChartBlock extends Chart {
  type: "chart";
  wide: boolean;
}

interface SectionBlock {
  type: "section";
  title: string;
  blocks: Block[];
}

interface TableBlock {
  type: "table";
  title: string;
  note: Message;
  collapsed: boolean;
  bold_rows: number[];
  columns: {
    name: string;
    /** A class of page.css. */
    style: string;
    cells: string[];
    /** The class of each cell's badge, in a column of outcomes. */
    tones: string[] | null;
    is_sample_id: boolean;
  }[];
}

type Block =
  | SectionBlock
  | TableBlock
  | ChartBlock
  | { type: "text"; text: Message; is_note: boolean }
  | { type: "bullets"; title: string; items: Message[] }
  | { type: "callout"; tone: string; title: Message; lines: Message[] }
  | { type: "tiles"; tiles: Tile[] }
  | { type: "definitions"; entries: [string, string][] }
  | { type: "signatures"; entries: [string, string][]; roles: string[] }
  | { type: "code"; title: string; text: string };

interface Session {
  token: string;
  layout: any;
  defaults: { settings: Settings; source: Source };
}

/** The response of each endpoint that returns JSON. */
interface ApiResponses {
  allow_directory: string;
  cancel_job: null;
  classify_files: Upload;
  copy_demo: string;
  create_session: Session;
  create_upload_directory: { folder: string; limit: number };
  describe_dataset: Dataset;
  describe_model: ModelView;
  describe_sample: SampleView;
  exclude_file: null;
  get_catalogue: Catalogue;
  get_pca: Pca;
  get_scan_checks: ScanChecks;
  get_state: ProjectState;
  list_directories: { path: string; entries: [name: string, path: string][] };
  preview_command: string;
  preview_study: StudyPreview[];
  read_log: string[];
  read_output: string;
  read_report: { sections: SectionBlock[] };
  read_table: Table;
  resume_job: null;
  start_job: number;
  update_settings: ProjectState;
}
