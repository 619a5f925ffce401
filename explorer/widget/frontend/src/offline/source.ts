/**
 * The source of an exported page. It takes the same requests as the kernel.
 *
 * Most answers are recorded. Those that depend on what the user types or points at cannot be, so this folder
 * works them out as Python does. tests/widget/browser/test_offline.py holds the two to the same answers.
 */

import type { History } from "../messages";
import type { Answer, Params, RequestName, RequestsWith, Source } from "../source";
import { search, trace } from "./finding";
import { narrowed } from "./listing";
import { Recording } from "./recording";
import { sideTypes } from "./side-types";
import { capturedSlice, constantSlice, stateSlice } from "./slices";
import { textLines } from "./text";
import { whyShape } from "./why";

type Workers = {
  [Name in RequestsWith<{ kind: "worked out" }>]: (
    recording: Recording,
    params: Params<Name>,
  ) => Answer<Name>;
};

const WORKED_OUT: Workers = {
  scenes: (recording, { before, after, keys }) =>
    Object.fromEntries(
      keys.map((key) => [key, recording.find("scenes of groups", [before, after, key]) ?? null]),
    ),
  search,
  trace,
  text_lines: textLines,
  side_types: sideTypes,
  why_shape: whyShape,
  constant_slice: constantSlice,
  state_slice: stateSlice,
  captured_slice: capturedSlice,
};

export class RecordedSource implements Source {
  readonly live = false;
  readonly history: History;
  readonly sideways: boolean;

  private constructor(private readonly recording: Recording) {
    this.history = recording.contents.history;
    this.sideways = recording.contents.left_to_right;
  }

  static async unpack(base64: string): Promise<RecordedSource> {
    return new RecordedSource(await Recording.unpack(base64));
  }

  async ask<Name extends RequestName>(name: Name, params: Params<Name>): Promise<Answer<Name>> {
    const { recording } = this;
    const kind = recording.contents.kinds[name];
    if (kind === "worked out") return WORKED_OUT[name as keyof Workers](recording, params as never);
    return kind === "listing"
      ? narrowed(recording, name as never, params as never)
      : recording.answer(name, params);
  }

  select(): void {}

  turn(): void {}

  listen(): void {}
}
