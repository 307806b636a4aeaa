// What the server sends and takes. studio.py and edits.py are the other side.

/** x, y, width and height, in the image's pixels. */
type Rectangle = [number, number, number, number];
type Point = [number, number];
type Mode = "strokes" | "boxes";
type Job = Mode | "objects";

interface Overview {
  id: string;
  folder: string;
  images: string[];
  tile: number;
  block: number;
  commands: Record<Job, string>;
  outputs: Record<Job, string>;
}

interface Description {
  /** Each plane's rows and columns. */
  sizes: [number, number][];
  channels: string[];
}

interface PaintClass {
  name: string;
  colour: string;
}

interface LabelledBox {
  label: string;
  box: Rectangle;
}

interface ServerState {
  serial: number;
  classes: PaintClass[];
  painted: number[];
  revisions: Record<number, number>;
  problems: Record<number, string>;
  boxes: (LabelledBox & { image: string })[];
  model: { phase: string; progress: number; version: number; round: number; problem: string };
  detector: { learning: boolean; version: number; problem: string };
  applying: {
    tool: Job;
    phase: string;
    progress: number;
    written: number;
    failed: number;
    failures: string[];
    problem: string;
  };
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
  | { kind: "revert"; of: string }
  | { kind: "add-class" }
  | { kind: "class"; label: number; name: string; colour: string }
  | { kind: "remove-class"; label: number };

type Edit = Change & { id: string };

/** A square of a grid over one plane. `side` is in the image's pixels. */
interface Place {
  key: string;
  image: number;
  plane: number;
  level: number;
  row: number;
  column: number;
  side: number;
}
