/** Every side panel, in the order of their tabs. */

import type { Panel } from "../app";
import { nodeCaptures, valueCapture } from "./captures";
import { changes, nodeHistory } from "./changes";
import { configLinks } from "./configs";
import { inspector, nodeExtras, valueExtras } from "./inspector";
import { passes } from "./passes";
import { shapes, whyLink } from "./shapes";
import { state } from "./state";

export const PANELS: Panel[] = [passes, inspector, changes, shapes, state];

nodeExtras.push(whyLink, nodeHistory, nodeCaptures, configLinks);
valueExtras.push(whyLink, valueCapture);
