/** What the page knows of the session. Mirrors `history_state` in panels/history.py. */

export interface StepInfo {
  name: string;
  /** The number by which requests name this step's graph. */
  graph: number;
  summary: string;
}

export interface History {
  revision: number;
  title: string;
  format: string;
  index: number;
  steps: StepInfo[];
  upcoming: { name: string }[];
}
