BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'11FCC799CECECB37AA1FE6455059239B56ABC548D5173FD41638B8AA6D19FDD4','openai:gpt-6-luna',1799401688,'{"text": "K", "input_tokens": 128, "output_tokens": 1, "logprobs": {"K": -0.25, "J": -2.25, "L": -4.25, "D": -6.25, "A": -8.25, "I": -10.25, "C": -12.25, "E": -14.25, "H": -16.25, "B": -18.25, "F": -20.25, "G": -22.25}}');
INSERT INTO "answers" VALUES(X'6E54254E8F4BBB81CF5FE3F8BF8474E6E30D51A6BE496A362E41211261812144','openai:gpt-6-luna',1799401688,'{"text": "I", "input_tokens": 127, "output_tokens": 1, "logprobs": {"I": -0.25, "G": -2.25, "H": -4.25, "E": -6.25, "C": -8.25, "A": -10.25, "D": -12.25, "B": -14.25, "J": -16.25, "K": -18.25, "F": -20.25, "L": -22.25}}');
INSERT INTO "answers" VALUES(X'CAE06F587F082AE248569EF1FEA8BA0CC8BA0AA7B719692444E2DD5DF46DBEEF','openai:gpt-6-luna',1799401688,'{"text": "D", "input_tokens": 134, "output_tokens": 1, "logprobs": {"D": -0.25, "L": -2.25, "K": -4.25, "F": -6.25, "C": -8.25, "M": -10.25, "A": -12.25, "E": -14.25, "I": -16.25, "J": -18.25, "H": -20.25, "G": -22.25, "B": -24.25}}');
INSERT INTO "answers" VALUES(X'FF102558EBD37B8F3DA2FC6C68DF25C887E1BC26A365D426C3BA7A7E8E9D7D85','openai:gpt-6-luna',1799401688,'{"text": "F", "input_tokens": 173, "output_tokens": 1, "logprobs": {"F": -0.25, "S": -2.25, "M": -4.25, "K": -6.25, "L": -8.25, "H": -10.25, "R": -12.25, "J": -14.25, "D": -16.25, "E": -18.25, "T": -20.25, "B": -22.25, "A": -24.25, "I": -26.25, "N": -28.25, "G": -30.25, "C": -32.25, "O": -34.25, "Q": -36.25, "P": -38.25}}');
COMMIT;
PRAGMA user_version = 1;
