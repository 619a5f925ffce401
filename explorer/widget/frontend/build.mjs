// Bundles the page into ../page.js, with each style sheet as minified text.
import { readFile } from "node:fs/promises";
import { build, transform } from "esbuild";

const styles = {
  name: "styles",
  setup(bundler) {
    bundler.onLoad({ filter: /\.css$/ }, async ({ path }) => {
      const { code } = await transform(await readFile(path), { loader: "css", minify: true });
      return { contents: code.trim(), loader: "text" };
    });
  },
};

await build({
  entryPoints: ["src/main.ts"],
  outfile: "../page.js",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  plugins: [styles],
});
