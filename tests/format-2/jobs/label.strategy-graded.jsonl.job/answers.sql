BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'87F98641B10D23A641FDC9848E964124F0AA04E841BCD20934839DCAFC78C785','openai:gpt-6-luna',1799401706,'{"text": "{\"6\":3,\"5\":2,\"3\":2,\"1\":2,\"4\":0,\"2\":0}", "input_tokens": 132, "output_tokens": 13}');
INSERT INTO "answers" VALUES(X'9CE72ED9150562E053A8BD9C18C2235F75FDEBF0F3491E751D1DFF21EA009528','openai:gpt-6-luna',1799401706,'{"text": "{\"1\":3,\"5\":2,\"6\":2,\"4\":1,\"2\":1,\"3\":1}", "input_tokens": 132, "output_tokens": 13}');
INSERT INTO "answers" VALUES(X'E45D3AA3E47C4A62AF12FADCD1A99E5772222471181AD86EA7A596281EA91007','openai:gpt-6-luna',1799401706,'{"text": "{\"1\":3,\"4\":3,\"5\":1,\"2\":1,\"3\":1,\"6\":0}", "input_tokens": 133, "output_tokens": 13}');
COMMIT;
PRAGMA user_version = 1;
