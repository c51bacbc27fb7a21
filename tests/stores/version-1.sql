-- A store as release 0.1.0 wrote it for version-1.toml. Never edit it.
PRAGMA journal_mode = WAL;
PRAGMA application_id = 1751869812;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE checks (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    latest TEXT,          -- JSON: the newest result, with the counts that outlive it
    evidence TEXT,        -- JSON: what that run did and printed
    open_entry INTEGER,   -- the history row that a result which says the same may join
    standing TEXT,        -- JSON: what was last announced, and the runs that have differed since
    muted_until REAL
);
INSERT INTO "checks" VALUES(1,'backup','{"result":{"check":"backup","kind":"heartbeat","state":"ok","reason":"passed","message":"the job ran and succeeded","started_at":"2026-12-25T16:41:25.025000Z","duration_seconds":0.007493,"attempts":1,"measurements":{"deadline_timestamp_seconds":4390220478.615,"failed_runs":0,"last_ping_timestamp_seconds":1798216878.615,"job_seconds":0.01},"tool_version":null,"overlapped":[]},"fingerprint":"f3b3671cc225c985","lifetime":130.0,"attempts":{"ok":2},"last_ok":1798216885.025,"tool_version":null,"version_note":""}','{"ran":["read the ping of 2026-12-25 16:41:18 UTC"],"stdout":"12 files copied\n","exit_code":0,"steps":["heartbeat said passed"]}',NULL,'{"announced":"ok","outage":false,"differing":0,"alike":0,"working":false,"changed_at":1798216879.436,"revision":1}',NULL);
INSERT INTO "checks" VALUES(2,'queue','{"result":{"check":"queue","kind":"command","state":"failed","reason":"rule_matched","message":"\"stopped\" (failed_if line = \"stopped\")","started_at":"2026-12-25T16:41:25.025000Z","duration_seconds":0.018002,"attempts":1,"measurements":{},"tool_version":"queuectl 1.0","overlapped":[]},"fingerprint":"090904e111d904a6","lifetime":20.4,"attempts":{"ok":12,"could_not_run":1,"failed":1},"last_ok":1798216881.586,"tool_version":"queuectl 1.0","version_note":""}','{"ran":["cat answer"],"stdout":"stopped\n","exit_code":0,"steps":["failed_if held: line = \"stopped\""]}',NULL,'{"announced":"failed","outage":true,"differing":0,"alike":0,"working":false,"changed_at":1798216885.025,"revision":2}',NULL);
INSERT INTO "checks" VALUES(3,'host','{"result":{"check":"host","kind":"log","state":"ok","reason":"passed","message":"host.log says \"ready\"","started_at":"2026-12-25T16:41:25.025000Z","duration_seconds":0.019725,"attempts":1,"measurements":{"marker_age_seconds":6.839},"tool_version":null,"overlapped":[]},"fingerprint":"6eb0dcb4356e7a23","lifetime":130.0,"attempts":{"ok":2},"last_ok":1798216885.025,"tool_version":null,"version_note":""}','{"ran":["read host.log"],"stdout":"ready","steps":["log said passed"]}',NULL,'{"announced":"ok","outage":false,"differing":0,"alike":0,"working":false,"changed_at":1798216879.436,"revision":1}',4.39021688540343761435e+09);
CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY,
    message_id TEXT NOT NULL REFERENCES messages ON DELETE CASCADE,
    notifier TEXT NOT NULL,
    status TEXT NOT NULL,  -- pending, delivered or abandoned
    failures INTEGER NOT NULL DEFAULT 0,
    tried_at REAL NOT NULL DEFAULT 0
);
INSERT INTO "deliveries" VALUES(1,'c580aaf207ac','chat','pending',1,1.7982168850598688125e+09);
CREATE TABLE history (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    check_id INTEGER NOT NULL REFERENCES checks,
    started_at REAL NOT NULL,
    last_started_at REAL NOT NULL,
    lifetime REAL NOT NULL,  -- how long after last_started_at it still counted
    runs INTEGER NOT NULL,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    reason TEXT NOT NULL,
    message TEXT NOT NULL,
    duration_seconds REAL NOT NULL,
    attempts INTEGER NOT NULL,
    measurements TEXT,       -- JSON
    tool_version TEXT,
    overlapped TEXT,         -- JSON
    evidence TEXT            -- JSON; null where the row only continues the one before it
);
INSERT INTO "history" VALUES(1,1,1798216879.436,1798216879.436,130.0,1,'heartbeat','ok','passed','the job ran and succeeded',0.009111,1,'{"deadline_timestamp_seconds":4390220478.615,"failed_runs":0,"last_ping_timestamp_seconds":1798216878.615,"job_seconds":0.01}',NULL,NULL,'{"ran":["read the ping of 2026-12-25 16:41:18 UTC"],"stdout":"12 files copied\n","exit_code":0,"steps":["heartbeat said passed"]}');
INSERT INTO "history" VALUES(2,2,1798216879.436,1798216881.586,20.4,12,'command','ok','passed','ok_if held: line = "running"',0.01105,1,NULL,'queuectl 1.0',NULL,'{"ran":["cat answer"],"stdout":"running\n","exit_code":0,"steps":["failed_if missed: line = \"stopped\"","ok_if held: line = \"running\""]}');
INSERT INTO "history" VALUES(3,3,1798216879.436,1798216879.436,130.0,1,'log','ok','passed','host.log says "ready"',0.01544,1,'{"marker_age_seconds":1.248}',NULL,NULL,'{"ran":["read host.log"],"stdout":"ready","steps":["log said passed"]}');
INSERT INTO "history" VALUES(4,2,1798216883.156,1798216883.156,20.4,1,'command','could_not_run','unexpected_output','got "garbled" (exit 0); ok_if wants line = "running"',0.017296,1,NULL,'queuectl 1.0',NULL,'{"ran":["cat answer"],"stdout":"garbled\n","exit_code":0,"steps":["failed_if missed: line = \"stopped\"","ok_if missed: line = \"running\""]}');
INSERT INTO "history" VALUES(5,1,1798216885.025,1798216885.025,130.0,1,'heartbeat','ok','passed','the job ran and succeeded',0.007493,1,'{"deadline_timestamp_seconds":4390220478.615,"failed_runs":0,"last_ping_timestamp_seconds":1798216878.615,"job_seconds":0.01}',NULL,NULL,'{"ran":["read the ping of 2026-12-25 16:41:18 UTC"],"stdout":"12 files copied\n","exit_code":0,"steps":["heartbeat said passed"]}');
INSERT INTO "history" VALUES(6,3,1798216885.025,1798216885.025,130.0,1,'log','ok','passed','host.log says "ready"',0.019725,1,'{"marker_age_seconds":6.839}',NULL,NULL,'{"ran":["read host.log"],"stdout":"ready","steps":["log said passed"]}');
INSERT INTO "history" VALUES(7,2,1798216885.025,1798216885.025,20.4,1,'command','failed','rule_matched','"stopped" (failed_if line = "stopped")',0.018002,1,NULL,'queuectl 1.0',NULL,'{"ran":["cat answer"],"stdout":"stopped\n","exit_code":0,"steps":["failed_if held: line = \"stopped\""]}');
CREATE TABLE memory (
    key TEXT NOT NULL,
    check_name TEXT NOT NULL,
    value TEXT NOT NULL,  -- JSON
    PRIMARY KEY (key, check_name)
);
INSERT INTO "memory" VALUES('job','backup','{"program":"echo","pid":25631,"started_at":1798216878.6050303,"ended_at":1798216878.6148758}');
INSERT INTO "memory" VALUES('ping','backup','{"running_since":null,"last":{"at":1798216878.6148758,"stamp":{"boot":"00000000-0000-0000-0000-000000000000","began":1798210460.1351936},"exit_code":0,"stdout":"12 files copied\n","stderr":"","measurements":{"job_seconds":0.01},"whole":true,"verdict":{"reason":"passed","message":"the job ran and succeeded","state":"ok"}}}');
INSERT INTO "memory" VALUES('log','host','{"path":"host.log","speakers":"3dace6f8318c32ef","place":{"file":{"inode":2228427,"size":6,"modified_at":1798216878.2038467,"digest":"3209230e104c3a07"},"offset":6,"marker":{"says":"alive","phrase":"ready","line":"ready","pid":null,"written_at":1798216878.2038467,"offset":0,"doubt":""},"cut_short":false},"named":null,"predecessors":[],"handover_at":0.0}');
CREATE TABLE messages (
    id TEXT PRIMARY KEY,
    check_name TEXT NOT NULL,
    raised_at REAL NOT NULL,
    message TEXT NOT NULL  -- JSON
);
INSERT INTO "messages" VALUES('c580aaf207ac','queue',1.79821688504823756216e+09,'{"id":"c580aaf207ac","event":"failed","result":{"check":"queue","kind":"command","state":"failed","reason":"rule_matched","message":"\"stopped\" (failed_if line = \"stopped\")","started_at":"2026-12-25T16:41:25.025000Z","duration_seconds":0.018002,"attempts":1,"measurements":{},"tool_version":"queuectl 1.0","overlapped":[]},"title":"🔴 FAILED: queue","text":"rule_matched: \"stopped\" (failed_if line = \"stopped\")\nbox · 2026-12-25 16:41:25 UTC · id c580aaf207ac","resend":0}');
CREATE TABLE retractions (
    check_name TEXT NOT NULL,
    since REAL NOT NULL,
    until REAL NOT NULL,
    why TEXT NOT NULL,
    made_at REAL NOT NULL
);
INSERT INTO "retractions" VALUES('queue',1798216882.0,1798216884.0,'a test of the rule',1.79821688461851811411e+09);
CREATE TABLE spending (
    check_name TEXT NOT NULL,
    spent_at REAL NOT NULL
);
INSERT INTO "spending" VALUES('queue',1.79821687943720293044e+09);
INSERT INTO "spending" VALUES('queue',1.79821687958828616143e+09);
INSERT INTO "spending" VALUES('queue',1.79821687978631401059e+09);
INSERT INTO "spending" VALUES('queue',1.79821687998713278765e+09);
INSERT INTO "spending" VALUES('queue',1.79821688018685793878e+09);
INSERT INTO "spending" VALUES('queue',1.79821688038621664042e+09);
INSERT INTO "spending" VALUES('queue',1798216880.58944);
INSERT INTO "spending" VALUES('queue',1.79821688078681468959e+09);
INSERT INTO "spending" VALUES('queue',1.7982168809869585037e+09);
INSERT INTO "spending" VALUES('queue',1.79821688118714427952e+09);
INSERT INTO "spending" VALUES('queue',1.7982168813877706528e+09);
INSERT INTO "spending" VALUES('queue',1.79821688158708930019e+09);
INSERT INTO "spending" VALUES('queue',1.79821688315693235392e+09);
INSERT INTO "spending" VALUES('queue',1.79821688502621579172e+09);
CREATE TABLE tries (
    id INTEGER PRIMARY KEY,
    message_id TEXT NOT NULL REFERENCES messages ON DELETE CASCADE,
    notifier TEXT NOT NULL,
    tried_at REAL NOT NULL,
    outcome TEXT NOT NULL,  -- delivered, refused, or lost: it may have arrived
    detail TEXT NOT NULL
);
INSERT INTO "tries" VALUES(1,'c580aaf207ac','chat',1.79821688505281686784e+09,'refused','exit exited 1: it printed nothing');
CREATE INDEX history_by_check ON history (check_id, started_at);
CREATE INDEX retractions_by_check ON retractions (check_name);
CREATE INDEX spending_by_check ON spending (check_name, spent_at);
CREATE INDEX messages_by_check ON messages (check_name, raised_at);
CREATE INDEX messages_by_time ON messages (raised_at);
CREATE INDEX deliveries_by_status ON deliveries (status, notifier);
CREATE INDEX deliveries_by_message ON deliveries (message_id);
CREATE INDEX tries_by_message ON tries (message_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('history',7);
COMMIT;
