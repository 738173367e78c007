// An OpenID provider on loopback: node provider.mjs PORT. Any password signs anyone in.
import Provider from "oidc-provider";

const port = process.argv[2];
const groups = { carol: ["dev"], dave: ["support"] };

const provider = new Provider(`http://127.0.0.1:${port}`, {
  scopes: ["openid", "offline_access", "tools"],
  features: {
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, audience) => ({ audience, scope: "tools", accessTokenFormat: "jwt" }),
    },
  },
  extraTokenClaims: (_, token) => ({ groups: groups[token.accountId] }),
});
provider.listen(port, "127.0.0.1", () => console.log("ready"));
