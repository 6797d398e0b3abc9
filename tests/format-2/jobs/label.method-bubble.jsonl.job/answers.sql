BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'078B3191E916279D6D643C89F392B9F01D05F53DC0F0BA0836B6854ED4EA8D08','openai:gpt-6-luna',1799401702,'{"text": "2", "input_tokens": 72, "output_tokens": 1, "logprobs": {"2": -0.25, "1": -2.25}}');
INSERT INTO "answers" VALUES(X'0D2D077428D68A3A07EF56CFB901510F158EFBA4CD483F4F237BB18FD420DCD7','openai:gpt-6-luna',1799401702,'{"text": "1", "input_tokens": 72, "output_tokens": 1, "logprobs": {"1": -0.25, "2": -2.25}}');
INSERT INTO "answers" VALUES(X'0E08BA505D9324D74677ECEB2DB7327BEC3354F5C73C621BA8C5B0849880CE93','openai:gpt-6-luna',1799401702,'{"text": "1", "input_tokens": 72, "output_tokens": 1, "logprobs": {"1": -0.25, "2": -2.25}}');
INSERT INTO "answers" VALUES(X'4AD6811CE558A2D0CB7D1D5B64101249020AE41AECCA65E8538C40590E2F85FB','openai:gpt-6-luna',1799401702,'{"text": "2", "input_tokens": 72, "output_tokens": 1, "logprobs": {"2": -0.25, "1": -2.25}}');
INSERT INTO "answers" VALUES(X'874390D3868B757545EBE410FA739D53D951F8F6B14F1EB0EC6C19046EA12A63','openai:gpt-6-luna',1799401702,'{"text": "2", "input_tokens": 72, "output_tokens": 1, "logprobs": {"2": -0.25, "1": -2.25}}');
INSERT INTO "answers" VALUES(X'92F23ECEA4FBBC4D103CE27DBC4CA5BEEFB3BC1F695B3E92451A0C3414E61652','openai:gpt-6-luna',1799401702,'{"text": "2", "input_tokens": 72, "output_tokens": 1, "logprobs": {"2": -0.25, "1": -2.25}}');
INSERT INTO "answers" VALUES(X'C7C32903E3BE3BFBE598579D3EC8B374192CA8B26EE398B2BCCC6529921A0EED','openai:gpt-6-luna',1799401702,'{"text": "2", "input_tokens": 72, "output_tokens": 1, "logprobs": {"2": -0.25, "1": -2.25}}');
INSERT INTO "answers" VALUES(X'E1D3D8AE728DB382CA98DCB9337BC630FDE623C607513D37E10EE387F432A748','openai:gpt-6-luna',1799401702,'{"text": "1", "input_tokens": 72, "output_tokens": 1, "logprobs": {"1": -0.25, "2": -2.25}}');
INSERT INTO "answers" VALUES(X'FCC4C1B5D20AAD6467EAA80905C217E6F400E2A8A38A790F2536A019F555F968','openai:gpt-6-luna',1799401702,'{"text": "1", "input_tokens": 72, "output_tokens": 1, "logprobs": {"1": -0.25, "2": -2.25}}');
COMMIT;
PRAGMA user_version = 1;
