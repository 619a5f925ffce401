/** Saving a tensor as a file that numpy loads. */

import { Link } from "../controls";
import { download, fromBase64 } from "../files";
import { useApp } from "../hooks";
import type { FilePart } from "../messages";

export function SaveTensor({ name, part }: { name: string; part(start: number): Promise<FilePart> }) {
  const app = useApp();
  async function save(): Promise<void> {
    const parts: BlobPart[] = [];
    for (let start: number | null = 0; start !== null; ) {
      const { data, next }: FilePart = await part(start);
      parts.push(fromBase64(data));
      start = next;
    }
    const stem = name.replace(/[^\p{L}\p{N}._-]+/gu, "_").replace(/^[_.]+/, "");
    download(`${stem.slice(-120) || "tensor"}.npy`, new Blob(parts));
  }
  const report = (error: Error) => app.emit("message", error.message);
  return app.live && <Link onClick={() => app.busy(save().catch(report))}>Save as .npy</Link>;
}
