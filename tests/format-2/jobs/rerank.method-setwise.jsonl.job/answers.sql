BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'2616C09CE8525055BED3D005C988ED25470B6842D40A0A6831A6108E25C9E0C7','openai:gpt-6-luna',1799401690,'{"text": "4", "input_tokens": 83, "output_tokens": 1, "logprobs": {"4": -0.25, "2": -2.25, "1": -4.25, "3": -6.25}}');
INSERT INTO "answers" VALUES(X'2ABD0ECD5117F45000AD97EFCFD16BEC204974784379671FB45D7B88F3062058','openai:gpt-6-luna',1799401690,'{"text": "1", "input_tokens": 77, "output_tokens": 1, "logprobs": {"1": -0.25, "2": -2.25, "3": -4.25}}');
INSERT INTO "answers" VALUES(X'874390D3868B757545EBE410FA739D53D951F8F6B14F1EB0EC6C19046EA12A63','openai:gpt-6-luna',1799401690,'{"text": "2", "input_tokens": 72, "output_tokens": 1, "logprobs": {"2": -0.25, "1": -2.25}}');
INSERT INTO "answers" VALUES(X'EED9F7FC387452242276BB13E23F05DDEBC501501F0BB6F88FC937A03B0517D4','openai:gpt-6-luna',1799401690,'{"text": "1", "input_tokens": 83, "output_tokens": 1, "logprobs": {"1": -0.25, "4": -2.25, "2": -4.25, "3": -6.25}}');
COMMIT;
PRAGMA user_version = 1;
