import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Cutoff, Hotness } from "profmill";

import { exact, percent, plural, short } from "../format";
import { useSize } from "../parts/hooks";

const MARGIN = { top: 24, right: 14, bottom: 38, left: 42 };
const MILLION = 1_000_000;

export function HotnessCurve({ counters, curve, hot, cold }: Hotness): VNode {
  const [frame, { width, height }] = useSize();
  const [pointed, setPointed] = useState<Cutoff>();
  const [left, right] = [MARGIN.left, width - MARGIN.right];
  const [top, bottom] = [MARGIN.top, height - MARGIN.bottom];
  const decades = Math.max(Math.log10(counters), 1);
  const x = (count: number): number => left + (Math.log10(count) / decades) * (right - left);
  const y = (share: number): number => bottom - (share / MILLION) * (bottom - top);

  const points = curve.map((point) => `${x(point.counters)},${y(point.share)}`);
  // The first point may stand for several counters of one size.
  const start = y((curve[0]?.share ?? 0) / (curve[0]?.counters ?? 1));
  const line = `M${left},${start}L${points.join("L")}H${x(counters)}`;
  const follow = ({ offsetX }: PointerEvent): void =>
    setPointed(curve.findLast((point) => x(point.counters) <= offsetX));
  const mark = (cutoff: Cutoff, name: string, side: number): VNode => (
    <g class={`cutoff ${name}`} transform={`translate(${x(cutoff.counters)})`}>
      <line y1={top - 16} y2={bottom} />
      <text x={5 * side} y={top - 8} text-anchor={side < 0 ? "end" : "start"}>
        {name}
      </text>
    </g>
  );

  return (
    <>
      <div ref={frame} class="curve">
        {width > 0 && curve.length > 0 && (
          <svg
            width={width}
            height={height}
            role="img"
            aria-label={`Cumulative share of counts. ${sentence(hot)}`}
            onPointerMove={follow}
            onPointerLeave={() => setPointed(undefined)}
          >
            {[0, 25, 50, 75, 100].map((share) => (
              <g key={share} class="axis" transform={`translate(0 ${y(share * 10_000)})`}>
                <line x1={left} x2={right} />
                <text x={left - 8} y={4} text-anchor="end">
                  {share}%
                </text>
              </g>
            ))}
            <g class="axis" text-anchor="middle">
              {Array.from({ length: Math.floor(decades) + 1 }, (_, power) => (
                <text key={power} x={x(10 ** power)} y={bottom + 16}>
                  {short(10 ** power)}
                </text>
              ))}
              <text x={(left + right) / 2} y={height - 4}>
                counters, hottest first
              </text>
            </g>
            <path class="area" d={`${line}V${bottom}H${left}Z`} />
            <path class="line" d={line} />
            {mark(hot, "hot", -1)}
            {mark(cold, "cold", 1)}
            {pointed && <circle cx={x(pointed.counters)} cy={y(pointed.share)} r={4} />}
          </svg>
        )}
      </div>
      <dl class="cutoffs">
        <dt class="hot">Hot</dt>
        <dd>
          A count of <b>{exact(hot.min_count)}</b> or more. {sentence(hot)}
        </dd>
        <dt class="cold">Cold</dt>
        <dd>
          A count of <b>{exact(cold.min_count)}</b> or less. The{" "}
          {plural(counters - cold.counters, "counter")} past the line hold at most a millionth.
        </dd>
      </dl>
      <p class="caption">{pointed ? sentence(pointed) : "The cut-offs are LLVM's defaults."}</p>
    </>
  );
}

function sentence({ counters, share }: Cutoff): string {
  const verb = counters === 1 ? "holds" : "hold";
  return `${plural(counters, "counter")} ${verb} ${percent(share / MILLION)} of all counts.`;
}
