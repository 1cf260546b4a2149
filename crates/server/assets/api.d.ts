// What the pages read of the answers of /v1. Times are Unix seconds.

type Maybe = number | null | undefined;
type State = "failing" | "stale" | "late" | "starting" | "paused" | "pinned" | "passive" | "ok";
type Pin = { count: number; until: number };
type Limits = { min: number; max: number; max_wait_ms: Maybe; rule: string; schedules: string[] };
type Learned = Record<"boot" | "job_length" | "slots" | "pace" | "rate" | "period" | "plateau", Maybe>;
type Observation = Record<"replicas" | "ready" | "waiting" | "wait_ms" | "busy" | "completed" | "late" | "due", Maybe>;

interface Service {
  name: string;
  kind: "web" | "worker";
  state: State;
  dry_run: boolean;
  replicas: number;
  ready: Maybe;
  count: number;
  data_at: Maybe;
  sources: string[];
}

interface Brief extends Service {
  wait_ms: Maybe;
  max_wait_ms: Maybe;
  why: string;
  problems: string[];
}

interface Overview {
  all_paused: boolean;
  store_error: string | null;
  total: number;
  troubled: number;
  replicas: number;
  matching: number;
  services: Brief[];
}

type Trend = Record<"wait_ms" | "replicas", Maybe[]>;

interface Status extends Service {
  at: number;
  observation: Observation;
  decision: { target: number; reason: string };
  holds: string[];
  limits: Limits;
  paused: boolean;
  pin: Pin | null;
  overridden: string[];
  platform: string | null;
  queues: Record<string, Queue>;
  learned: Learned;
  problems: { message: string }[];
  warnings: string[];
  agents: Agent[];
  exceptions: { message: string; backtrace: string; count: number; last_seen: number }[];
}

interface Queue extends Record<"waiting" | "wait_ms" | "busy" | "due", Maybe> {
  capped?: boolean;
  wait_is_lower_bound?: boolean;
  paused?: boolean;
}

interface Agent {
  replica: string;
  pid: Maybe;
  agent?: string;
  runtime?: string;
  framework?: string;
  adapters?: string[];
  last_seen: number;
}

type Figure = "replicas" | "ready" | "target" | "wait_ms" | "worst_wait_ms" | "max_wait_ms" | "backlog" | "throughput";
type Point = { at: number } & Record<Figure, number | null>;

interface Past {
  step: number;
  points: Point[];
  totals: { seconds: number; peak_replicas: number; work: number; counts_work: boolean };
  cost: Record<"replica_hours" | "advised_replica_hours" | "fixed_replica_hours", number> &
    Record<"late_share" | "money" | "fixed_money", Maybe>;
}

interface Change {
  id: number;
  at: number;
  from: number;
  to: number;
  reason: string;
  inputs: { observation?: Observation; target?: number; limits?: Limits; learned?: Learned };
}

interface AuditRecord extends Record<"actor" | "action" | "subject", string> {
  id: number;
  at: number;
  before: Values | null;
  after: Values | null;
}

type Values = Record<string, unknown>;

interface Settings {
  values: Values;
  file: Values;
  overridden: string[];
  paused: boolean;
  all_paused: boolean;
  pin: Pin | null;
}

type Estimate = Record<"replica_hours" | "late_share" | "p99_wait" | "changes", number>;
type Preview = { seconds: number; counted: boolean; current: Estimate; proposed: Estimate; price_per_hour: Maybe };

interface Gate {
  name: string;
  clusters: string[];
  active: string | null;
  listening: boolean;
  members: {
    name: string;
    cluster: string;
    activity: string;
    silent: boolean;
    last_heard_ms: number;
    lease_left_ms: number;
  }[];
  switch: Switch | null;
  history: Switch[];
}

interface Switch {
  id: number;
  from: string | null;
  to: string;
  step: string;
  steps: { step: string; at: number; text: string }[];
  waiting_for: string[];
}
