/** What the page knows of the session. Mirrors `history_state` in panels/history.py. */

interface PassInfo {
  name: string;
  options?: string;
  off?: boolean;
}

export interface Upcoming extends PassInfo {
  /** How many passes of the pipeline before it have the same name. */
  nth: number;
}

export interface StepInfo extends PassInfo {
  /** The number by which requests name this step's graph. */
  graph: number;
  summary: string;
  seconds: number;
  idle?: boolean;
  skipped?: string;
  note?: string;
  /** Half done. With "pipeline", it is still the first of the upcoming passes. */
  partial?: "pipeline" | "alone";
  verdict?: "equal" | "different" | "undecided" | "baseline";
  reason?: string;
  /** The latest last. The id tells one measurement from the next. */
  measurements?: { kind: string; id: number }[];
}

export interface History {
  revision: number;
  title: string;
  format: string;
  /** That of a file which can hold the current graph. */
  suffix: string;
  index: number;
  steps: StepInfo[];
  upcoming: Upcoming[];
  branches: string[];
  branch: number;
  /** In a trace, the tool's idle passes after each of its steps. */
  idle: Record<number, [count: number, seconds: number | null] | undefined>;
  /** What the last verification ran on. */
  verified: string | null;
  errors: { graph: number; id: number } | null;
}

/** How far a long command has come. Mirrors panels/jobs.py. */
export interface Progress {
  label: string;
  done: number;
  total: number | null;
  /** How many of the pipeline's passes are left. */
  upcoming: number;
}
