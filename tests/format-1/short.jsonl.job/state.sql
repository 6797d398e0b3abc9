BEGIN TRANSACTION;
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(0.0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'7EFFEF7EDAEF7E8F156FADD2D58BAB68C23721B44E9A388C2DE195BBEB709993',1,'{"order": [2, 0, 1, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19], "scores": [1.0, 0.95, 0.9, 0.85, 0.8, 0.75, 0.7, 0.65, 0.6, 0.55, 0.5, 0.45, 0.4, 0.35, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05], "repairs": 19, "cuts": 0, "score_kind": "rank", "model": "openai:gpt-6-luna", "method": "FullOrder(window=20, effort=''medium'', first_token=False)", "prompt_hash": "27db1d926734b3f1", "settled": 20, "graded": false, "problems": []}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 1;
