import { h } from "preact";

/**
 * A row of key figures.
 * @param {{tiles: Tile[]}} props
 */
export function Tiles({ tiles }) {
  return h(
    "div",
    { class: "tiles" },
    tiles.map(([label, value, detail]) =>
      h("div", null, h("span", null, label), h("strong", null, value), h("span", null, detail)),
    ),
  );
}
