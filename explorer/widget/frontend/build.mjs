// Bundles the page into ../page.js, with its style sheets as minified text.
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
  entryPoints: ["src/main.ts"],
  outfile: "../page.js",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  plugins: [styles],
});
