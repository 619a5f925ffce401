/** The model at a glance. */

import type { ComponentChild } from "preact";
import { Fact, Fold, Link, problems, Section } from "../controls";
import { useApp } from "../hooks";
import type { Summary } from "../messages";
import { count, quantity } from "../words";
import { QuantizedTensors } from "./quantized";

/** The first few, and the rest behind a fold. */
function folded(items: ComponentChild[], most = 6): ComponentChild[] {
  if (items.length <= most + 1) return items;
  return [
    items.slice(0, most),
    <Fold summary={`${count(items.length - most)} more`}>{items.slice(most, 500)}</Fold>,
  ];
}

export function Model(model: Summary) {
  const app = useApp();
  const terminal = ([value, name, type]: Summary["inputs"][number]) => (
    <div class="terminal">
      <Link onClick={() => app.show({ value })}>{name}</Link>
      <span class="muted">{type}</span>
    </div>
  );
  const most = Math.max(...Object.values(model.ops));
  const op = ([name, number]: [string, number]) => {
    const find = () => app.emit("search", `op:${name}`);
    return (
      <button
        class="op"
        style={`--share: ${(100 * number) / most}%`}
        title={`Find every ${name}`}
        onClick={find}
      >
        <span>{name}</span>
        {count(number)}
      </button>
    );
  };
  const opsets = Object.entries(model.opsets).map(([domain, version]) => `${domain} ${version}`.trim());
  const properties = Object.entries(model.properties).map(([name, text]) => <Fact name={name}>{text}</Fact>);
  return (
    <>
      <h3>
        {model.title}
        <small>{model.format}</small>
      </h3>
      {folded(problems(model.problems), 2)}
      <dl>
        <Fact name="nodes">{count(model.nodes)}</Fact>
        <Fact name="parameters">{quantity(model.parameters)}</Fact>
        <Fact name="constants">{quantity(model.constant_bytes, "B")}</Fact>
        <Fact name="variables">{model.variables > 0 && count(model.variables)}</Fact>
        <Fact name="opset">{opsets.join(", ")}</Fact>
      </dl>
      <Section title="Inputs">{folded(model.inputs.map(terminal))}</Section>
      <Section title="Outputs">{folded(model.outputs.map(terminal))}</Section>
      <QuantizedTensors />
      <Section title="Ops">{folded(Object.entries(model.ops).map(op), 12)}</Section>
      <details hidden={!properties.length}>
        <summary>Properties</summary>
        <dl>{properties}</dl>
      </details>
    </>
  );
}
