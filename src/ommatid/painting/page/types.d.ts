// What the server sends and takes. state.py, scenes.py and edits.py are the other side.

/** x, y, width and height, in the image's pixels. */
type Rectangle = [number, number, number, number];
type Point = [number, number];
type Job = "counts" | "labels" | "pages" | "pdf" | "boxes";

interface View {
  tool: string;
  mode: string;
  counting: boolean;
  overlay: string;
  opacity: number;
  channel: string;
  image: string;
  plane: number;
}

interface Overview {
  id: string;
  run: string;
  earlierRun: string;
  folder: string;
  images: string[];
  tile: number;
  block: number;
  objectBlock: number;
  view: View;
  outputs: Record<Job, string[]>;
}

interface Description {
  stamp: string;
  /** Each plane's rows and columns. */
  sizes: [number, number][];
  /** The name and the length of each axis along which the planes follow each other. */
  axes: [string, number][];
  channels: string[];
}

interface PaintClass {
  name: string;
  colour: string;
  value: number;
  is_counted: boolean;
}

interface LabelledBox {
  label: string;
  box: Rectangle;
}

interface SizeLimits {
  column: string;
  least: number | null;
  greatest: number | null;
}

interface Outcome {
  job: Job;
  phase: "done" | "cancelled" | "failed";
  written: number;
  failed: number;
  totals: Record<string, number>;
  notes: string[];
  isCurrent: boolean;
  files: string[];
}

interface ServerState {
  serial: number;
  imageCount: number;
  classes: PaintClass[];
  /** By an image's number, its planes that have strokes. */
  painted: Record<number, number[]>;
  revisions: Record<number, number>;
  problems: Record<number, string>;
  notes: string[];
  boxes: (LabelledBox & { image: string })[];
  model: {
    phase: string;
    progress: number;
    version: number;
    round: number;
    hasObjects: boolean;
    findsObjects: boolean;
    classCount: number;
    hasStart: boolean;
    problem: string;
  };
  objects: { version: number; corrected: Record<string, number>; sizes: SizeLimits; region: Point[][] };
  lessons: { count: number; isLearning: boolean; progress: number; problem: string };
  detector: { learning: boolean; version: number; problem: string };
  applying: { job: Job; phase: string; progress: number; problem: string };
  outcomes: Outcome[];
}

interface FoundObject {
  label: number;
  value: number;
  isCounted: boolean;
  isExample?: boolean;
  path: string;
  measures?: Record<string, number>;
}

interface Tally {
  count: number;
  leftOut: number;
  byClass: Record<number, number>;
  isVolume: boolean;
  column: string;
  ends: [number, number];
  histogram: number[];
}

interface Stroke {
  kind: "stroke";
  image: number;
  name: string;
  plane: number;
  label: number;
  size: number;
  points: Point[];
}

type Change =
  | Stroke
  | { kind: "box"; image: number; name: string; label: number; box: Rectangle }
  | { kind: "unbox"; image: number; name: string; box: Rectangle }
  | { kind: "object"; image: number; name: string; plane: number; tool: string; label: number; points: Point[] }
  | { kind: "sizes"; sizes: SizeLimits }
  | { kind: "region"; points: Point[] }
  | { kind: "start"; is_ready_made: boolean; channel?: string | null }
  | { kind: "revert"; of: string }
  | { kind: "add-class" }
  | { kind: "class"; label: number; name: string; colour: string; is_counted: boolean }
  | { kind: "remove-class"; label: number };

/** Its `origin` says in which project and in which run of the server it was made. */
type Edit = Change & { id: string; origin?: { folder: string; run: string; earlierRun: string } };

/** A square of a grid over one plane. `side` is in the image's pixels. */
interface Place {
  key: string;
  image: number;
  stamp: string;
  plane: number;
  level: number;
  row: number;
  column: number;
  side: number;
}
