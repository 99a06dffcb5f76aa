import { extent, type Force, forceCollide, forceLink, forceManyBody, forceSimulation, forceX, forceY, mean } from "d3";
import type { Network } from "./types";

export const LEAST_RADIUS = 5;
export const MOST_RADIUS = 15;
const LONGEST_EDGE = 65;
/** Up to this many units are kept from overlapping; above it a frame has no time for that. */
const FEW = 500;
const STEPS_A_PUSH = 3;

export interface Node {
  x: number;
  y: number;
  vx?: number;
  vy?: number;
  fx?: number | null;
  fy?: number | null;
  radius: number;
  /** Where the data's two main directions put it. */
  home: [number, number];
}
interface Edge {
  source: Node;
  target: Node;
  length: number;
}

const same = (a: ArrayLike<number>, b: ArrayLike<number>) =>
  a.length === b.length && Array.from(a).every((value, index) => value === b[index]);

function shares(values: Iterable<number>): (value: number) => number {
  const [low = 0, high = 0] = extent(values);
  return (value) => (high > low ? (value - low) / (high - low) : 0.5);
}

/** Pushes units apart. Among many, the push is worked out every few steps and applied at each. */
function repulsion(few: boolean): Force<Node, undefined> {
  const force = forceManyBody<Node>().strength(-55).distanceMax(260).theta(few ? 0.9 : 1.5);
  if (few) return force;
  let [nodes, pushed, step]: [Node[], Node[], number] = [[], [], 0];
  const apply = (alpha: number) => {
    if (step++ % STEPS_A_PUSH === 0) {
      nodes.forEach(({ x, y }, unit) => Object.assign(pushed[unit], { x, y, vx: 0, vy: 0 }));
      force(1);
    }
    nodes.forEach((node, unit) => {
      node.vx! += alpha * pushed[unit].vx!;
      node.vy! += alpha * pushed[unit].vy!;
    });
  };
  const initialize = (all: Node[], random: () => number) => {
    [nodes, pushed] = [all, all.map((node) => ({ ...node }))];
    force.initialize(pushed, random);
  };
  return Object.assign(apply, { initialize });
}

/** The force-directed placement. A unit keeps its place from one update to the next. */
export class Layout {
  nodes: Node[] = [];
  edges: Edge[] = [];
  private byId = new Map<number, Node>();
  private last?: Network;
  private readonly simulation = forceSimulation<Node>().stop().alphaMin(0.004);

  update(network: Network): void {
    const { ids, counts, plane, edges, lengths } = network;
    const { last } = this;
    this.last = network;
    if (network.epoch !== last?.epoch) this.byId.clear();
    else if ((["edges", "lengths", "counts"] as const).every((key) => same(network[key], last[key]))) return;

    const size = shares(counts);
    const reach = 26 * Math.sqrt(ids.length);
    const born = new Map<Node, Node[]>();
    this.nodes = Array.from(ids, (id, unit) => {
      const home: Node["home"] = [reach * plane[2 * unit], reach * plane[2 * unit + 1]];
      const node = this.byId.get(id) ?? { x: home[0], y: home[1], radius: 0, home };
      if (!this.byId.has(id)) born.set(node, []);
      return Object.assign(node, { home, radius: LEAST_RADIUS + (MOST_RADIUS - LEAST_RADIUS) * size(counts[unit]) });
    });
    this.byId = new Map(this.nodes.map((node, unit) => [ids[unit], node]));

    const span = shares(lengths);
    this.edges = Array.from(lengths, (length, edge) => {
      const [source, target] = [this.nodes[edges[2 * edge]], this.nodes[edges[2 * edge + 1]]];
      if (!born.has(target)) born.get(source)?.push(target);
      if (!born.has(source)) born.get(target)?.push(source);
      const touching = source.radius + target.radius;
      return { source, target, length: touching + (LONGEST_EDGE - touching) * span(length) };
    });
    // A new unit appears among its neighbours, a little towards its own side.
    for (const [node, around] of born) {
      if (!around.length) continue;
      node.x = mean(around, (other) => other.x + 0.3 * (node.home[0] - other.home[0]))!;
      node.y = mean(around, (other) => other.y + 0.3 * (node.home[1] - other.home[1]))!;
    }

    const few = ids.length <= FEW;
    const links = forceLink<Node, Edge>(this.edges).distance((edge) => edge.length);
    // Stiffer than d3's, so that lengths show; as there, softer among many links, which a plane cannot all satisfy.
    const usual = links.strength();
    if (few) links.strength((edge, place, all) => Math.min(1, 3 * usual(edge, place, all)));
    const { simulation } = this;
    for (const name of ["link", "apart", "collide", "x", "y"]) simulation.force(name, null);
    simulation
      .nodes(this.nodes)
      .force("link", links.iterations(few ? 3 : 1))
      .force("apart", repulsion(few))
      .force("collide", few ? forceCollide<Node>((node) => node.radius + 2) : null)
      .force("x", forceX<Node>((node) => node.home[0]).strength(0.035))
      .force("y", forceY<Node>((node) => node.home[1]).strength(0.035));
    this.heat(born.size > ids.length / 2 ? 1 : 0.35);
  }

  heat(alpha: number): void {
    this.simulation.alpha(Math.max(alpha, this.simulation.alpha()));
  }

  /** Moves the units a step. Returns false once they are at rest. */
  tick(): boolean {
    if (this.simulation.alpha() < this.simulation.alphaMin()) return false;
    this.simulation.tick();
    return true;
  }

  /** The unit under a point, or -1. `slack` makes small ones easier to hit. */
  find(x: number, y: number, slack: number): number {
    let [found, least] = [-1, slack];
    this.nodes.forEach((node, unit) => {
      const gap = Math.hypot(node.x - x, node.y - y) - node.radius;
      if (gap < least) [found, least] = [unit, gap];
    });
    return found;
  }
}
