// Bundles the page into ../page.js, with its style sheets as minified text, and the JupyterLab extension.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const styles = {
  name: "styles",
  setup(bundler) {
    bundler.onLoad({ filter: /\.css$/ }, async ({ path }) => {
      const { outputFiles } = await build({ entryPoints: [path], bundle: true, minify: true, write: false });
      return { contents: outputFiles[0].text.trim(), loader: "text" };
    });
  },
};

await build({
  entryPoints: ["src/main.tsx"],
  outfile: "../page.js",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  banner: { js: `/*! This file includes Preact.\n\n${readFileSync("node_modules/preact/LICENSE", "utf8")}*/` },
  plugins: [styles],
});

const extension = "../../jupyter/data/share/jupyter/labextensions/ir-explorer";
const entry = "static/remoteEntry.js";
const digest = (path) => createHash("sha256").update(readFileSync(path)).digest("hex").slice(0, 16);
await build({
  define: { PAGE_DIGEST: JSON.stringify(digest("../page.js")) },
  entryPoints: ["src/lab/entry.ts"],
  outfile: `${extension}/${entry}`,
  bundle: true,
  minify: true,
  format: "iife",
  target: "es2022",
});

// Browsers are told to keep an extension's files for a year, so the address changes with the code.
const hash = digest(`${extension}/${entry}`);
const manifest = {
  name: "ir-explorer",
  version: readFileSync("../../../pyproject.toml", "utf8").match(/^version = "(.*)"/m)[1],
  description: "Opens models in tabs, and keeps the pictures of saved notebooks.",
  license: "Apache-2.0",
  jupyterlab: { extension: true, _build: { load: `${entry}?v=${hash}`, extension: "./extension" } },
};
writeFileSync(`${extension}/package.json`, `${JSON.stringify(manifest, null, 2)}\n`);
