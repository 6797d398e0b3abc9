BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('label.boost-key.partial.jsonl','7db48847196729f4014a8dc730d429fc8be8ff1b4afbc6218bf85e2c87664bae',1);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(2.98e-05);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'D3E3A65616DC0393EB6D5510D1ACE2647F9B280F17B484691DDEEFEBC3C615EC',1,'{"order": [22, 15, 10, 24, 16, 8, 9, 4, 1, 3, 17, 19, 18, 14, 6, 12, 21, 5, 0, 7, 20, 11, 13, 2, 23], "scores": [1.0, 0.9999998, 0.9999996, 0.8888888888888888, 0.7777777777777779, 0.6666666666666666, 0.6666664666666666, 0.5555555555555556, 0.4444444444444444, 0.4444442444444444, 0.3333333333333333, 0.22222222222222227, 0.22222202222222226, 0.11111111111111113, 2e-06, 1.8e-06, 1.6e-06, 1.4e-06, 1.2e-06, 1e-06, 8e-07, 6e-07, 4e-07, 2e-07, 0.0], "unjudged": [13, 2, 23], "graded": false, "score_kind": "relevance", "model": "openai:gpt-6-luna > boost", "method": "GradedHeats(window=20, effort=''medium'', final=True) > Boost(''clicks'')", "prompt_hash": "142972b28f96f60c", "settled": 22, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 4, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
