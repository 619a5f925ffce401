/** What is known of one node or value. Mirrors view/queries/details.py. */

import type { App } from "../app";

export type Peer = [node: number, op: string];

export interface Port {
  port: string;
  value: number;
  name: string;
  type: string;
  constant?: string;
  peers: Peer[];
}

export interface NodeDetails {
  kind: [dialect: string, op: string, domain: string, version: number];
  name: string;
  category: string;
  attrs: Record<string, string>;
  inputs: Port[];
  outputs: Port[];
  controls: Peer[];
  problems: string[];
}

export interface ValueDetails {
  role: string;
  name: string;
  aliases: string[];
  type: string;
  declared: string | null;
  constant: boolean;
  producers: Peer[];
  readers: Peer[];
  problems: string[];
}

/** In the current step; null if that does not have the node. */
export const nodeDetails = (app: App, node: number): Promise<NodeDetails | null> =>
  app.ask("node_details", { graph: app.step.graph, node });
