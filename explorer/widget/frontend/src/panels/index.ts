/** Every side panel, in the order of their tabs. */

import type { Panel } from "../app";
import { changes } from "./changes";
import { inspector } from "./inspector";
import { passes } from "./passes";
import { shapes } from "./shapes";
import { state } from "./state";

export const PANELS: Panel[] = [passes, inspector, changes, shapes, state];
