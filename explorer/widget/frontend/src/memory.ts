/** What the user has typed, opened and chosen. It outlives a reload, so it holds JSON, maps and sets. */

interface Stored {
  edition: string;
  touched: number;
  entries: [string, unknown][];
}

export class Memory extends Map<string, unknown> {
  /** Whether the page carries on from before a reload. */
  readonly isRestored: boolean = false;
  private touched = 0;
  private readonly readers = new Map<string, () => unknown>();

  /** What was stored under `key` holds only while `edition` gives the same. */
  constructor(
    private readonly key: string,
    private readonly edition: () => string,
  ) {
    super();
    const stored = this.stored();
    if (!stored) return;
    for (const [name, value] of stored.entries) this.set(name, value);
    this.touched = stored.touched;
    this.isRestored = true;
  }

  /** For state that lives elsewhere: `read` is asked when the page goes. Returns what it gave last time. */
  keep<Value>(name: string, read: () => Value | undefined): Value | undefined {
    this.readers.set(name, read);
    return this.get(name) as Value | undefined;
  }

  touch(): void {
    this.touched = Date.now();
  }

  /** Of several views of one widget, the one last used is kept. */
  save(): void {
    if ((this.stored()?.touched ?? 0) > this.touched) return;
    for (const [name, read] of this.readers) this.set(name, read() ?? this.get(name));
    const stored: Stored = { edition: this.edition(), touched: this.touched, entries: [...this] };
    withStorage((storage) => storage.setItem(this.key, JSON.stringify(stored, spelt)));
  }

  forget(): void {
    withStorage((storage) => storage.removeItem(this.key));
  }

  private stored(): Stored | undefined {
    const stored: Stored | undefined = withStorage((storage) =>
      JSON.parse(storage.getItem(this.key) ?? "null", revived),
    );
    return stored?.edition === this.edition() ? stored : undefined;
  }
}

const spelt = (_: string, value: unknown): unknown =>
  value instanceof Map ? { $map: [...value] } : value instanceof Set ? { $set: [...value] } : value;

const revived = (_: string, value: { $map?: [unknown, unknown][]; $set?: unknown[] } | null): unknown =>
  value?.$map ? new Map(value.$map) : value?.$set ? new Set(value.$set) : value;

/** A sandboxed frame has no storage, and any can be full. */
function withStorage<Result>(use: (storage: Storage) => Result): Result | undefined {
  try {
    return use(sessionStorage);
  } catch {}
}
