BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('label.method-yes-no.partial.jsonl','9ddc5cdf414c50f058c680490a6e119f5e4753d730e77f95dc4ccaaad75ac362',1);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(6.7e-06);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'F7424D51FB1AF1D8ED7E0FDA0BF46B80D3476587B094CC5107C8C48FCFC27FCE',1,'{"order": [0, 3, 1, 2], "scores": [0.8749004184661847, 0.6250408685389296, 0.37495913146107035, 0.12509958153381526], "unjudged": [], "graded": false, "score_kind": "relevance", "model": "openai:gpt-6-luna", "method": "Pointwise(scale=''yes-no'', fuse=False)", "prompt_hash": "78f5182426e6e830", "settled": 4, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 0, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
