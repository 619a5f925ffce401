/** The pass list. */

import type { Panel } from "../app";
import { fill, h } from "../dom";
import css from "./passes.css";

export const passes: Panel = {
  title: "Passes",
  side: "left",
  css,
  mount(host, app) {
    const update = () => {
      const { steps, upcoming, index } = app.history;
      const done = steps.map(({ name, summary }, at) =>
        h(
          "button.pass",
          { "aria-current": at === index, onclick: () => app.goto(at) },
          h("b", {}, name),
          h("small", {}, summary),
        ),
      );
      fill(host, done, app.live && upcoming.map(({ name }) => h("div.pass.upcoming", {}, h("b", {}, name))));
    };
    app.on("history", update);
    update();
  },
};
