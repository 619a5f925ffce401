/** Every side panel, in the order of their tabs. */

import type { Panel } from "../app";
import { inspector } from "./inspector";
import { passes } from "./passes";

export const PANELS: Panel[] = [passes, inspector];
