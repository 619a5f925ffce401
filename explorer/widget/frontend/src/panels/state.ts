/** The State panel: variables, inference after inference. Mirrors view/queries/state.py. */

import type { App, Panel } from "../app";
import { type Child, facts, fill, h, section } from "../dom";
import { count, numberText, plural, quantity } from "../words";
import { keepingFocus, segments } from "./controls";
import { type Heatmap, heatmap } from "./heatmap";
import { plot } from "./plot";
import { whenShown } from "./refresh";
import { type Holdings, type Variable, VariableList } from "./variable-list";

interface Moment {
  count: number;
  seconds: number | null;
  runtime: string | null;
  variables: Holdings;
  first_nonfinite: Record<string, number>;
  origin: string | null;
}

interface Point {
  inference: number;
  bytes: [number, number];
  norm: [number, number] | null;
  nonfinite: boolean;
}

type Watched = [name: string, value: number][];
type Side = "now" | "read" | "written" | "difference";

const SIDES: [Side][] = [["now"], ["read"], ["written"], ["difference"]];
const NATURAL = new Intl.Collator("en", { numeric: true });

export const state: Panel = {
  title: "State",
  side: "right",
  mount: (host, app) => new StatePanel(host, app),
};

class StatePanel {
  private variables: Variable[] = [];
  private listedFor: number | null = null;
  private moment!: Moment;
  private watched: Watched = [];
  private series: Point[] = [];
  /** False once the runner or the chosen variable has changed. */
  private hasSeries = false;
  /** The inferences that an exported page has. */
  private stops: number[] | null = null;
  /** Null follows the latest. */
  private inference: number | null = null;
  private side: Side = "now";
  private name: string | undefined;
  private map: Heatmap | undefined;

  private readonly update: () => void;
  private readonly list = new VariableList((name) => this.choose(name));
  private readonly parts = {
    buttons: h("div.buttons"),
    place: h("output"),
    flags: h("div"),
    sides: h("div"),
    map: h("div"),
    detail: h("div"),
    watched: h("div"),
  };
  private readonly slider = h("input", {
    type: "range",
    "aria-label": "Inference",
    oninput: () => this.pick(this.stops?.[this.slider.valueAsNumber] ?? this.slider.valueAsNumber),
  });
  private readonly timeline = h("label.timeline", {}, this.slider, this.parts.place);

  constructor(
    private readonly host: HTMLElement,
    private readonly app: App,
  ) {
    const { buttons, flags, sides, map, detail, watched } = this.parts;
    fill(host, buttons, this.timeline, flags, this.list.elements, sides, map, detail, watched);
    host.classList.add("state");
    this.timeline.hidden = sides.hidden = true;
    this.update = whenShown(app, host, () => this.load());
    const stale = () => {
      this.hasSeries = false;
      this.update();
    };
    app.on("history", stale);
    app.on("select", () => this.followSelection());
    app.on("runner", (held) => {
      // While a cell runs no request is answered, yet this news arrives.
      if (this.inference === null) this.list.relabel(held);
      stale();
    });
  }

  private async load(): Promise<void> {
    const { app } = this;
    const graph = app.step.graph;
    if (!app.live) this.stops ??= await app.ask<number[]>("state_stops");
    const now = Promise.all([
      app.ask<Moment>("state_moment", { inference: this.inference }),
      app.ask<Watched>("watched", { of: graph }),
    ]);
    if (graph !== this.listedFor) {
      const listed = await app.ask<Variable[]>("state_variables", { graph });
      this.variables = listed.sort((a, b) => NATURAL.compare(a.name, b.name));
      this.listedFor = graph;
      if (!this.chosen) this.name = (this.selected ?? this.variables[0])?.name;
    }
    [this.moment, this.watched] = await now;
    // A variable may be named like a member of every object.
    Object.setPrototypeOf(this.moment.variables, null);
    if ((this.inference ?? 0) >= this.moment.count) this.inference = null;
    if (!this.hasSeries) {
      this.hasSeries = true;
      const wanted = this.chosen && this.moment.count > 1;
      this.series = wanted ? await app.ask<Point[]>("state_series", { name: this.name }).catch(() => []) : [];
    }
    keepingFocus(this.host, () => this.draw());
  }

  private get chosen(): Variable | undefined {
    return this.variables.find(({ name }) => name === this.name);
  }

  /** The variable that the graph's selected node reads or writes. */
  private get selected(): Variable | undefined {
    return this.variables.find(({ nodes }) => nodes.some(([node]) => node === this.app.selectedNode));
  }

  private get shownInference(): number {
    return this.inference ?? this.moment.count - 1;
  }

  private get shownSide(): Side {
    if (!this.moment.count) return "now";
    return this.side === "now" && this.inference !== null ? "written" : this.side;
  }

  private followSelection(): void {
    const { selected } = this;
    if (selected && selected.name !== this.name) this.choose(selected.name);
  }

  private choose(name: string): void {
    if (!this.moment) return;
    [this.name, this.hasSeries] = [name, false];
    this.list.draw(this.variables, this.moment.variables, this.name);
    this.update();
  }

  private pick(inference: number): void {
    const kept = this.stops?.find((each) => each >= inference) ?? inference;
    this.inference = kept >= this.moment.count - 1 ? null : Math.max(kept, 0);
    this.update();
  }

  private draw(): void {
    const { app, parts, moment, slider, stops, shownInference } = this;
    const button = (label: string, title: string, able: boolean, method: string, params = {}) => {
      const onclick = () => {
        if (!able) return;
        this.inference = null;
        app.command(method, params);
      };
      return h("button", { title, "aria-disabled": !able, "data-key": method, onclick }, label);
    };
    const holds =
      this.inference !== null || Object.keys(moment.variables).length > 0 || moment.origin !== null;
    const rewind = `Take back inference ${shownInference}${this.inference === null ? "" : " and those after it"}`;
    fill(
      parts.buttons,
      app.live && [
        button("Run once", "One more inference, on the last inputs or generated ones", true, "run_inference"),
        button("Rewind", rewind, moment.count > 0, "rewind_state", { inference: shownInference }),
        button("Reset", "Empty every variable", holds, "reset_state"),
      ],
    );
    this.timeline.hidden = !moment.count;
    this.timeline.title = `${numberText((moment.seconds ?? 0) * 1000, 3)} ms on ${moment.runtime}`;
    slider.max = String((stops?.length ?? moment.count) - 1);
    slider.value = String(stops?.indexOf(shownInference) ?? shownInference);
    slider.ariaValueText = `inference ${shownInference}`;
    parts.place.value = `inference ${count(shownInference)}`;
    parts.place.style.minWidth = `${8 + count(moment.count).length}ch`;
    fill(
      parts.flags,
      this.firstNonfinite(),
      !this.variables.length && h("p.muted", {}, "This graph has no variables."),
    );
    this.list.draw(this.variables, this.moment.variables, this.name);
    this.drawMap();
    fill(parts.detail, this.chosen && this.detail(this.chosen));
    const show = (value: number) => {
      app.show({ value });
      app.emit("panel", "Node");
    };
    const links = this.watched.map(([name, value]) => h("button.link", { onclick: () => show(value) }, name));
    fill(parts.watched, section("Watched", links));
  }

  private firstNonfinite(): Child {
    const { origin: name, first_nonfinite } = this.moment;
    if (name === null) return null;
    const inference = first_nonfinite[name];
    const others = Object.keys(first_nonfinite).length - 1;
    const onclick = () => {
      this.side = "written";
      this.pick(inference);
      if (this.variables.some((each) => each.name === name)) this.choose(name);
    };
    return h(
      "p.problem",
      {},
      "NaN or infinity first appears in ",
      h("button.link", { onclick, "data-key": "nonfinite" }, `${name}, inference ${count(inference)}`),
      others > 0 && `It reaches ${plural(others, "more tensor")}.`,
    );
  }

  private drawMap(): void {
    const { app, parts, chosen } = this;
    parts.sides.hidden = !chosen || !this.moment.count;
    parts.map.hidden = !chosen;
    if (!chosen) return;
    const choose = (side: Side) => {
      this.side = side;
      if (side === "now") this.inference = null;
      this.update();
    };
    fill(parts.sides, segments(SIDES, this.shownSide, choose));
    this.map?.refresh();
    this.map ??= heatmap(app, "state_slice", () => {
      const side = this.shownSide;
      const inference = side === "now" ? null : this.shownInference;
      return { name: this.name, inference, side };
    });
    if (!this.map.isConnected) parts.map.append(this.map);
  }

  private detail({ name, declared, inferred, nodes, problems }: Variable): Child[] {
    const { app, moment, series } = this;
    const held = moment.variables[name];
    const chart = (title: string, key: "bytes" | "norm", format: (value: number) => string) =>
      plot({
        title,
        marks: series.map((point) => ({ ...point, range: point[key], flagged: point.nonfinite })),
        count: moment.count,
        current: this.shownInference,
        format,
        pick: (inference) => this.pick(inference),
      });
    const first = Object.hasOwn(moment.first_nonfinite, name) && moment.first_nonfinite[name];
    const links = nodes.map(([node, op]) =>
      h("button.link", { onclick: () => app.show({ node }), "data-key": `node ${node}` }, op),
    );
    return [
      series.length > 1 &&
        h(
          "div.plots",
          {},
          chart("size", "bytes", (bytes) => quantity(bytes, "B")),
          chart("norm", "norm", (norm) => numberText(norm, 3)),
        ),
      ...problems.map((problem) => h("p.problem", {}, problem)),
      facts([
        ["declared", declared],
        ["inferred", inferred ?? h("span.muted", {}, "not at this step")],
        [this.inference === null ? "now" : "written", held?.type ?? "empty"],
        ["values", held?.statistics],
        ["not finite", first !== false && `first at inference ${count(first)}`],
        ["id", name],
        ["nodes", links],
      ]),
    ];
  }
}
