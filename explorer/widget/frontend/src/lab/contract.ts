/** All that the extension knows of the page. The kernel may have another version of the package. */

export interface Still {
  caption: string;
  /** A PNG. */
  url: string;
  /** In CSS pixels. */
  width: number;
}

/** The element of class `explorer`. It has no picture until it has been in sight. */
export type Root = HTMLElement & { still?(): Still | undefined };
