BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'06137C4006575C0987A5EEEBD807F995F361413B4C2A665C8F098DAD15EE465A','openai:gpt-6-luna',1799401700,'{"text": "1", "input_tokens": 72, "output_tokens": 1, "logprobs": {"1": -0.25, "2": -2.25}}');
INSERT INTO "answers" VALUES(X'0D2D077428D68A3A07EF56CFB901510F158EFBA4CD483F4F237BB18FD420DCD7','openai:gpt-6-luna',1799401700,'{"text": "1", "input_tokens": 72, "output_tokens": 1, "logprobs": {"1": -0.25, "2": -2.25}}');
INSERT INTO "answers" VALUES(X'0E08BA505D9324D74677ECEB2DB7327BEC3354F5C73C621BA8C5B0849880CE93','openai:gpt-6-luna',1799401700,'{"text": "1", "input_tokens": 72, "output_tokens": 1, "logprobs": {"1": -0.25, "2": -2.25}}');
INSERT INTO "answers" VALUES(X'1CFB6240FDF839CAA9E9FC4D2FEFA21CF51FD15FEC2B4B8193FF95D510CAD4D9','openai:gpt-6-luna',1799401700,'{"text": "2", "input_tokens": 72, "output_tokens": 1, "logprobs": {"2": -0.25, "1": -2.25}}');
INSERT INTO "answers" VALUES(X'4AD6811CE558A2D0CB7D1D5B64101249020AE41AECCA65E8538C40590E2F85FB','openai:gpt-6-luna',1799401700,'{"text": "2", "input_tokens": 72, "output_tokens": 1, "logprobs": {"2": -0.25, "1": -2.25}}');
INSERT INTO "answers" VALUES(X'704ED915A80E018E85016F858BEFE4DBCC9610E18F3627F80CA896B1D6D5A07C','openai:gpt-6-luna',1799401700,'{"text": "1", "input_tokens": 72, "output_tokens": 1, "logprobs": {"1": -0.25, "2": -2.25}}');
INSERT INTO "answers" VALUES(X'874390D3868B757545EBE410FA739D53D951F8F6B14F1EB0EC6C19046EA12A63','openai:gpt-6-luna',1799401700,'{"text": "2", "input_tokens": 72, "output_tokens": 1, "logprobs": {"2": -0.25, "1": -2.25}}');
INSERT INTO "answers" VALUES(X'92F23ECEA4FBBC4D103CE27DBC4CA5BEEFB3BC1F695B3E92451A0C3414E61652','openai:gpt-6-luna',1799401700,'{"text": "2", "input_tokens": 72, "output_tokens": 1, "logprobs": {"2": -0.25, "1": -2.25}}');
INSERT INTO "answers" VALUES(X'A569CF0769A7B8DFAF01B9C1766312D28D64D56606166290F4160758217FAA41','openai:gpt-6-luna',1799401700,'{"text": "2", "input_tokens": 72, "output_tokens": 1, "logprobs": {"2": -0.25, "1": -2.25}}');
INSERT INTO "answers" VALUES(X'C7C32903E3BE3BFBE598579D3EC8B374192CA8B26EE398B2BCCC6529921A0EED','openai:gpt-6-luna',1799401700,'{"text": "2", "input_tokens": 72, "output_tokens": 1, "logprobs": {"2": -0.25, "1": -2.25}}');
INSERT INTO "answers" VALUES(X'CBFBFDD0BFBEA256B965055D70CFAFC61E92B8F041CDB73E0E55BE2B8ADA9319','openai:gpt-6-luna',1799401700,'{"text": "1", "input_tokens": 72, "output_tokens": 1, "logprobs": {"1": -0.25, "2": -2.25}}');
INSERT INTO "answers" VALUES(X'E1D3D8AE728DB382CA98DCB9337BC630FDE623C607513D37E10EE387F432A748','openai:gpt-6-luna',1799401700,'{"text": "1", "input_tokens": 72, "output_tokens": 1, "logprobs": {"1": -0.25, "2": -2.25}}');
INSERT INTO "answers" VALUES(X'FCC4C1B5D20AAD6467EAA80905C217E6F400E2A8A38A790F2536A019F555F968','openai:gpt-6-luna',1799401700,'{"text": "1", "input_tokens": 72, "output_tokens": 1, "logprobs": {"1": -0.25, "2": -2.25}}');
COMMIT;
PRAGMA user_version = 1;
