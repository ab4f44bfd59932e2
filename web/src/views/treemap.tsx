import { hierarchy, type HierarchyRectangularNode, treemap } from "d3-hierarchy";
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { TileGroup, Treemap } from "profmill";

import { percent, plural } from "../format";
import { type Size, useSize } from "../parts/hooks";
import { type Changes, link } from "../state/address";
import { currentScoping, scopeNoun, scopeTitle } from "./scopes";

const HEADING_HEIGHT = 22;
const HUES = [45, 250, 155, 320, 90, 205, 15, 285, 125, 350];

interface Box {
  label: string;
  /** Its whole name. */
  title: string;
  share: number;
  /** Where a click goes. A box of leftovers has none of its own. */
  target?: Changes;
  children?: Box[];
}

type Placed = HierarchyRectangularNode<Box>;

export function TreemapChart(map: Treemap): VNode {
  const [frame, size] = useSize();
  const [pointed, setPointed] = useState<Box>();
  const groups = useMemo(() => place(map, size), [map.groups, size]);
  const draw = (node: Placed, look: string, hue: number | undefined): VNode => {
    const { label, title, share, target } = node.data;
    const [width, height] = [node.x1 - node.x0, node.y1 - node.y0];
    const isLabelled = width > 52 && height > 18;
    return (
      <a
        class={hue === undefined ? `${look} grey` : look}
        href={target && link({ view: "functions", search: null, ...target })}
        // The table is the keyboard's way to single functions.
        tabIndex={look === "group" ? undefined : -1}
        aria-hidden={look !== "group" || !target}
        aria-label={isLabelled ? undefined : title}
        style={{
          left: `${node.x0}px`,
          top: `${node.y0}px`,
          width: `${width}px`,
          height: `${height}px`,
          "--hue": hue,
        }}
        onPointerEnter={() => setPointed(node.data)}
        onFocus={() => setPointed(node.data)}
      >
        {isLabelled && (
          <>
            <span>
              <bdi>{label}</bdi>
            </span>
            {(look === "group" ? width > 160 : height > 36) && <small>{percent(share)}</small>}
          </>
        )}
      </a>
    );
  };
  return (
    <>
      <div
        ref={frame}
        class={`treemap by-${currentScoping()}`}
        onPointerLeave={() => setPointed(undefined)}
      >
        {groups.map((group, index) => {
          const hue = group.data.target && HUES[index % HUES.length];
          const tiles = hasRoom(group) ? (group.children ?? []) : [];
          return [
            draw(group, "group", hue),
            tiles.map((tile) => draw(tile, tile.data.target?.function ? "tile" : "tile rest", hue)),
          ];
        })}
      </div>
      <p class="caption">
        {pointed ? (
          <>
            <b>{percent(pointed.share)}</b> <code>{pointed.title}</code>
          </>
        ) : currentScoping() === "file" ? (
          "A profile names the file only of static C and C++ functions."
        ) : (
          "Area is share of counts. Click a box to see it in the table."
        )}
      </p>
    </>
  );
}

function hasRoom(group: Placed): boolean {
  return group.x1 - group.x0 > 40 && group.y1 - group.y0 > HEADING_HEIGHT + 12;
}

function place({ groups, other_groups, other_share }: Treemap, size: Size): Placed[] {
  const children = groups.map(toBox);
  if (other_groups > 0) {
    const title = plural(other_groups, `other ${scopeNoun()}`);
    children.push({ label: title, title, share: other_share });
  }
  const root = hierarchy<Box>({ label: "", title: "", share: 0, children });
  const layout = treemap<Box>()
    .size([size.width, size.height])
    .round(true)
    .paddingInner((node) => (node.depth === 0 ? 3 : 1))
    .paddingOuter((node) => 2 * node.depth)
    .paddingTop((node) => HEADING_HEIGHT * node.depth);
  return layout(root.sum((box) => (box.children ? 0 : box.share))).children ?? [];
}

function toBox({ name, share, functions, tiles }: TileGroup): Box {
  const target = { scope: name, function: null };
  const children = tiles.map((tile): Box => ({
    label: tile.segments[1],
    title: tile.segments.join(""),
    share: tile.share,
    target: { scope: name, function: tile.name },
  }));
  if (functions > tiles.length) {
    const title = plural(functions - tiles.length, "smaller function");
    const rest = tiles.reduce((rest, tile) => rest - tile.share, share);
    children.push({ label: title, title, share: Math.max(rest, 0), target });
  }
  return { label: scopeTitle(name), title: scopeTitle(name), share, target, children };
}
