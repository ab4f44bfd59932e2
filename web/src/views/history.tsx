// Line coverage over the commits in the list of builds.

import type { VNode } from "preact";

import { exact, percent, shortId } from "../format";
import type { Build } from "../generated/service";
import { useSize } from "../parts/hooks";

const [HEIGHT, LEFT, MARGIN] = [132, 64, 12];

interface Props {
  builds: Build[];
  onChoose: (build: Build) => void;
}

export function History({ builds, onChoose }: Props): VNode {
  const [box, { width }] = useSize();
  const commits = builds
    .toSorted((a, b) => Date.parse(a.created) - Date.parse(b.created))
    .flatMap((build) => {
      const { covered, lines } = build.coverage ?? { covered: 0, lines: 0 };
      return lines > 0
        ? [{ build, share: covered / lines, of: `${exact(covered)} of ${exact(lines)} lines` }]
        : [];
    });
  // Whole percents, and at least one apart, so that a change of one line does not look like a cliff.
  const shares = commits.map(({ share }) => share);
  const low = Math.min(Math.floor(100 * Math.min(...shares)), 99) / 100;
  const high = Math.max(Math.ceil(100 * Math.max(...shares)) / 100, low + 0.01);
  const x = (index: number): number =>
    LEFT + (index / (commits.length - 1)) * (width - LEFT - MARGIN);
  const y = (share: number): number =>
    MARGIN + ((high - share) / (high - low)) * (HEIGHT - 2 * MARGIN);
  return (
    <div ref={box} class="history" hidden={commits.length < 2}>
      {commits.length > 1 && width > 0 && (
        <svg
          width={width}
          height={HEIGHT}
          role="group"
          aria-label="Line coverage by commit, oldest first"
        >
          {[low, high].map((share) => (
            <g key={share}>
              <line x1={LEFT} x2={width - MARGIN} y1={y(share)} y2={y(share)} />
              <text x={LEFT - MARGIN} y={y(share)}>
                {Math.round(100 * share)}%
              </text>
            </g>
          ))}
          <polyline points={shares.map((share, index) => `${x(index)},${y(share)}`).join(" ")} />
          {commits.map(({ build, share, of }, index) => (
            <g key={build.build} class="commit" onClick={() => onChoose(build)}>
              <title>{`${shortId(build.build)}: ${percent(share)}, ${of}`}</title>
              <circle cx={x(index)} cy={y(share)} r={4} />
            </g>
          ))}
        </svg>
      )}
    </div>
  );
}
