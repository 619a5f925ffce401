// Bundles the page into ../page.js, with its style sheets as minified text.
import { readFileSync } from "node:fs";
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
