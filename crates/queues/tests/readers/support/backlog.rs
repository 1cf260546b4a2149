//! A table with one large queue and, behind it, the queue `small` of five jobs.

use super::{Database, Reader, at, fixture, statement};
use serde_json::json;

pub struct Backlog {
    pub reader: Reader,
    pub table: &'static str,
    /// How the stock agents read such a table.
    pub grouped_scan: String,
}

impl Backlog {
    /// With the library's indexes, and any that the reader advises.
    pub fn fill(database: &Database, library: &str, rows: u32) -> Self {
        let (delayed_job, numbers, tidy) = match database {
            Database::Postgres(_) => {
                ("delayed_job-4.1.9.sql", format!("generate_series(1, {rows}) n"), "VACUUM ANALYZE")
            }
            Database::Mariadb { .. } => {
                ("delayed_job-mysql.sql", format!("(SELECT seq AS n FROM seq_1_to_{rows}) numbers"), "ANALYZE TABLE")
            }
            Database::Sqlite(_) => (
                "delayed_job-4.1.9-sqlite.sql",
                format!("(SELECT value AS n FROM generate_series(1, {rows}))"),
                "ANALYZE",
            ),
        };
        let (schema, table, [queue, time], others, values) = match library {
            "delayed_job" => (delayed_job, "delayed_jobs", ["queue", "run_at"], "id, handler", "n, ''"),
            "que" => {
                ("que-2.4.1.sql", "que_jobs", ["queue", "run_at"], "id, job_class, job_schema_version", "n, '', 2")
            }
            "good_job" => ("good_job.sql", "good_jobs", ["queue_name", "scheduled_at"], "priority", "0"),
            _ => (
                "solid_queue.sql",
                "solid_queue_ready_executions",
                ["queue_name", "created_at"],
                "job_id, priority",
                "n, 0",
            ),
        };
        let insert = format!(
            "INSERT INTO {table} ({queue}, {time}, {others}) \
             SELECT CASE WHEN n > {rows} - 5 THEN 'small' ELSE 'large' END, {}, {values} FROM {numbers}",
            at(tidegate_testkit::now() - 60.0)
        );
        // Indexes are quicker to build after the rows, and no poll uses Que's GIN ones.
        let schema = fixture(schema);
        let lines = schema.lines().filter(|line| !line.contains("USING gin"));
        let (indexes, tables): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with("CREATE INDEX"));
        database.sql(&format!("{}\nDELETE FROM {table}; {insert}; {}", tables.join("\n"), indexes.concat()));
        let reader = Reader::open(json!({library: {"url": database.url()}}));
        reader.advise().iter().for_each(|advice| drop(database.sql(statement(advice))));
        database.sql(&format!("{tidy} {table}"));
        Self { reader, table, grouped_scan: format!("SELECT {queue}, min({time}), count(*) FROM {table} GROUP BY 1") }
    }
}
