BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'02699EBED42BD220D505E42DA6E0215FA31DD6304D80039619618B5B1838383D','openai:gpt-6-luna',1799401694,'{"text": "2", "input_tokens": 72, "output_tokens": 1, "logprobs": {"2": -0.25, "1": -2.25}}');
INSERT INTO "answers" VALUES(X'4C2F665CE2523D7BF69AEA165EF3E01B28A39DF78C31889B8AFBBE1AC076545E','openai:gpt-6-luna',1799401694,'{"text": "1", "input_tokens": 77, "output_tokens": 1, "logprobs": {"1": -0.25, "2": -2.25, "3": -4.25}}');
INSERT INTO "answers" VALUES(X'6E6A0B4706FAE7042D9CAE1E1FC302884DB09FCC268A3B688AE2BD59CFAE4E29','openai:gpt-6-luna',1799401694,'{"text": "2", "input_tokens": 77, "output_tokens": 1, "logprobs": {"2": -0.25, "1": -2.25, "3": -4.25}}');
INSERT INTO "answers" VALUES(X'874390D3868B757545EBE410FA739D53D951F8F6B14F1EB0EC6C19046EA12A63','openai:gpt-6-luna',1799401694,'{"text": "2", "input_tokens": 72, "output_tokens": 1, "logprobs": {"2": -0.25, "1": -2.25}}');
INSERT INTO "answers" VALUES(X'C7C32903E3BE3BFBE598579D3EC8B374192CA8B26EE398B2BCCC6529921A0EED','openai:gpt-6-luna',1799401694,'{"text": "2", "input_tokens": 72, "output_tokens": 1, "logprobs": {"2": -0.25, "1": -2.25}}');
COMMIT;
PRAGMA user_version = 1;
