BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'11FCC799CECECB37AA1FE6455059239B56ABC548D5173FD41638B8AA6D19FDD4','openai:gpt-6-luna',1799401700,'{"text": "K", "input_tokens": 128, "output_tokens": 1, "logprobs": {"K": -0.25, "J": -2.25, "L": -4.25, "D": -6.25, "A": -8.25, "I": -10.25, "C": -12.25, "E": -14.25, "H": -16.25, "B": -18.25, "F": -20.25, "G": -22.25}}');
INSERT INTO "answers" VALUES(X'6E54254E8F4BBB81CF5FE3F8BF8474E6E30D51A6BE496A362E41211261812144','openai:gpt-6-luna',1799401700,'{"text": "I", "input_tokens": 127, "output_tokens": 1, "logprobs": {"I": -0.25, "G": -2.25, "H": -4.25, "E": -6.25, "C": -8.25, "A": -10.25, "D": -12.25, "B": -14.25, "J": -16.25, "K": -18.25, "F": -20.25, "L": -22.25}}');
INSERT INTO "answers" VALUES(X'7AE5F62BB7FB2E11BA9A46201EC789A264C6AA18EA7DBD4CBCF792E2BB26DEBA','openai:gpt-6-luna',1799401700,'{"text": "1", "input_tokens": 101, "output_tokens": 1, "logprobs": {"1": -0.25, "7": -2.25, "5": -4.25, "3": -6.25, "4": -8.25, "6": -10.25, "2": -12.25}}');
INSERT INTO "answers" VALUES(X'8802044CE1183AEC20BD757970546093DD71FC3AB0DE0770C3A98D383FD95989','openai:gpt-6-luna',1799401700,'{"text": "G", "input_tokens": 133, "output_tokens": 1, "logprobs": {"G": -0.25, "D": -2.25, "E": -4.25, "M": -6.25, "B": -8.25, "A": -10.25, "H": -12.25, "I": -14.25, "F": -16.25, "C": -18.25, "J": -20.25, "L": -22.25, "K": -24.25}}');
INSERT INTO "answers" VALUES(X'CAE06F587F082AE248569EF1FEA8BA0CC8BA0AA7B719692444E2DD5DF46DBEEF','openai:gpt-6-luna',1799401700,'{"text": "D", "input_tokens": 134, "output_tokens": 1, "logprobs": {"D": -0.25, "L": -2.25, "K": -4.25, "F": -6.25, "C": -8.25, "M": -10.25, "A": -12.25, "E": -14.25, "I": -16.25, "J": -18.25, "H": -20.25, "G": -22.25, "B": -24.25}}');
INSERT INTO "answers" VALUES(X'E78D36DE7D0CA2824D1AEB901833C35A20B5111AA1520F05CAC920A8E1FAA58A','openai:gpt-6-luna',1799401700,'{"text": "4", "input_tokens": 88, "output_tokens": 1, "logprobs": {"4": -0.25, "2": -2.25, "3": -4.25, "1": -6.25, "5": -8.25}}');
COMMIT;
PRAGMA user_version = 1;
