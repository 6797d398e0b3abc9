BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('rerank.boost-key.partial.jsonl','4d0f4cc0c19696c90c2f97efd5621853d4a1e4d58acacb0c99c99bfd482eae9c',1);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(2.81e-05);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'E894AE94C5A135ABBD8AE276CB1D66ADB4CF02731E4CC78DA1EB566980269720',1,'{"order": [22, 15, 10, 24, 16, 8, 9, 4, 1, 3, 17, 19, 18, 14, 6, 12, 21, 5, 0, 7, 20, 11, 2, 13, 23], "scores": [1.0, 0.9999998, 0.9999996, 0.8888888888888888, 0.7777777777777779, 0.6666666666666666, 0.6666664666666666, 0.5555555555555556, 0.4444444444444444, 0.4444442444444444, 0.3333333333333333, 0.22222222222222227, 0.22222202222222226, 0.11111111111111113, 2e-06, 1.8e-06, 1.6e-06, 1.4e-06, 1.2e-06, 1e-06, 8e-07, 6e-07, 4e-07, 2e-07, 0.0], "unjudged": [2, 13, 23], "graded": false, "score_kind": "relevance", "model": "openai:gpt-6-luna > boost", "method": "GradedHeats(window=20, effort=''medium'', final=True) > Boost(''clicks'')", "prompt_hash": "142972b28f96f60c", "settled": 22, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 3, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
