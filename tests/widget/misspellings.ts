/** Checked by `npm run typecheck`, and never run: each slip in a message must fail to compile. */

import type { App } from "../../explorer/widget/frontend/src/app";

export async function slips(app: App): Promise<number[]> {
  const found = await app.ask("search", { graph: 0, query: "Conv" });
  // @ts-expect-error: the name of a request
  app.ask("serach", { graph: 0, query: "Conv" });
  // @ts-expect-error: the name of a command
  app.command("setp");
  // @ts-expect-error: no parameters
  app.ask("search");
  // @ts-expect-error: a parameter too many
  app.ask("search", { graph: 0, query: "Conv", most: 1 });
  // @ts-expect-error: a parameter where none is taken
  app.command("step", { times: 2 });
  // @ts-expect-error: a parameter's value
  app.ask("trace", { graph: 0, node: 0, way: "up", depth: null });
  // @ts-expect-error: a field of a reply
  found.node;
  // @ts-expect-error: the name of an event
  app.on("progres", () => {});
  // @ts-expect-error: a field of an event
  app.on("progress", (progress) => progress?.lable);
  // @ts-expect-error: a field of a trait
  app.history.step;
  return found.nodes;
}
