/**
 * The source of an exported page. It takes the same requests as the kernel.
 *
 * Most answers are recorded. Those that depend on what the user types or points at cannot be, so this folder
 * works them out as Python does. tests/widget/browser/test_offline.py holds the two to the same answers.
 */

import type { History } from "../history";
import type { Params, Source } from "../source";
import { search, trace } from "./finding";
import { narrowed } from "./listing";
import { Recording } from "./recording";
import { capturedSlice, constantSlice, stateSlice } from "./slices";
import { whyShape } from "./why";

function scenes(recording: Recording, { keys, before, after }: Params) {
  const scene = (key: string) => [key, recording.find("scene", { before, after, key }) ?? null];
  return Object.fromEntries((keys as string[]).map(scene));
}

const WORKED_OUT: Record<string, ((recording: Recording, params: never) => unknown) | undefined> = {
  scenes,
  search,
  trace,
  why_shape: whyShape,
  constant_slice: constantSlice,
  state_slice: stateSlice,
  captured_slice: capturedSlice,
};

export class RecordedSource implements Source {
  readonly live = false;
  readonly history: History;

  private constructor(private readonly recording: Recording) {
    this.history = recording.history;
  }

  static async unpack(base64: string): Promise<RecordedSource> {
    return new RecordedSource(await Recording.unpack(base64));
  }

  async ask<Answer>(method: string, params: Params): Promise<Answer> {
    const { recording } = this;
    const workOut = WORKED_OUT[method];
    if (workOut) return workOut(recording, params as never) as Answer;
    if (method.endsWith("_list")) return narrowed(recording, method, params) as Answer;
    // The details of what no graph so far has had are null, as from a kernel.
    if (method.endsWith("_details")) return (recording.find(method, params) ?? null) as Answer;
    return recording.get(method, params);
  }

  select(): void {}

  listen(): void {}
}
