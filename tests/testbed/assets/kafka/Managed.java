// Makes Apache Kafka refuse what Confluent Cloud and MSK Serverless document that they refuse.

import java.net.URI;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.*;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.*;
import org.apache.kafka.server.policy.CreateTopicPolicy;

public class Managed {
    abstract static class Policy implements CreateTopicPolicy {
        abstract boolean allows(String name, String value);

        public void validate(RequestMetadata topic) {
            if (topic.topic().startsWith("__")) return;
            topic.configs().forEach((name, value) -> {
                // Neither has this limit. It is here so that a setting which thymus needs can be refused.
                boolean isTooLong = name.equals("retention.ms") && Long.parseLong(value) > 365 * 86_400_000L;
                if (isTooLong || !allows(name, value)) throw new PolicyViolationException(name + " is not allowed");
            });
        }

        public void configure(Map<String, ?> settings) {}

        public void close() {}
    }

    public static class ConfluentPolicy extends Policy {
        boolean allows(String name, String value) {
            return switch (name) {
                case "segment.bytes" -> Long.parseLong(value) >= 52_428_800;
                case "segment.ms" -> Long.parseLong(value) >= 14_400_000;
                case "max.message.bytes" -> Long.parseLong(value) <= 8_388_608;
                default -> true;
            };
        }
    }

    public static class MskPolicy extends Policy {
        boolean allows(String name, String value) {
            return Set.of("cleanup.policy", "compression.type", "max.message.bytes", "message.timestamp.type",
                    "retention.bytes", "retention.ms").contains(name);
        }
    }

    /** Kafka's own check of a JWT, and the extension that names the cluster. */
    public static class ConfluentLogin extends OAuthBearerValidatorCallbackHandler {
        public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> entries) {
            String keys = (String) settings.get("sasl.oauthbearer.jwks.endpoint.url");
            System.setProperty("org.apache.kafka.sasl.oauthbearer.allowed.urls", keys);
            super.configure(settings, mechanism, entries);
        }

        public void handle(Callback[] callbacks) throws java.io.IOException, UnsupportedCallbackException {
            if (callbacks[0] instanceof OAuthBearerExtensionsValidatorCallback given
                    && !given.inputExtensions().map().containsKey("logicalCluster")) {
                given.error("logicalCluster", "it is missing");
            } else {
                super.handle(callbacks);
            }
        }
    }

    record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs)
            implements OAuthBearerToken {}

    /** Checks a presigned URL by Signature Version 4. */
    public static class MskLogin implements AuthenticateCallbackHandler {
        private String secret;

        public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> entries) {
            secret = (String) entries.get(0).getOptions().get("secret");
        }

        public void handle(Callback[] callbacks) throws UnsupportedCallbackException {
            if (!(callbacks[0] instanceof OAuthBearerValidatorCallback login)) {
                throw new UnsupportedCallbackException(callbacks[0]);
            }
            try {
                login.token(check(login.tokenValue()));
            } catch (Exception refusal) {
                login.error("invalid_token", null, null);
            }
        }

        private Token check(String token) throws Exception {
            URI url = new URI(new String(Base64.getUrlDecoder().decode(token), StandardCharsets.UTF_8));
            Map<String, String> query = new TreeMap<>();
            for (String pair : url.getRawQuery().split("&")) query.put(pair.split("=")[0], pair.split("=", 2)[1]);
            String signature = query.remove("X-Amz-Signature"), date = query.get("X-Amz-Date");
            Objects.requireNonNull(query.remove("User-Agent"));
            String[] credential = URLDecoder.decode(query.get("X-Amz-Credential"), StandardCharsets.UTF_8).split("/", 2);
            String scope = date.substring(0, 8) + "/" + url.getHost().split("\\.")[1] + "/kafka-cluster/aws4_request";
            String signed = String.join("&", query.entrySet().stream().map(Object::toString).toList());
            String request = "GET\n/\n" + signed + "\nhost:" + url.getHost() + "\n\nhost\n" + hash("");
            byte[] key = ("AWS4" + secret).getBytes();
            for (String part : scope.split("/")) key = hmac(key, part);
            byte[] expected = hmac(key, "AWS4-HMAC-SHA256\n" + date + "\n" + scope + "\n" + hash(request));
            long start = LocalDateTime.parse(date, DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmss'Z'")).toEpochSecond(ZoneOffset.UTC);
            long end = 1000 * (start + Long.parseLong(query.get("X-Amz-Expires")));
            if (!HexFormat.of().formatHex(expected).equals(signature) || end < System.currentTimeMillis()
                    || !query.get("Action").equals("kafka-cluster%3AConnect")) throw new SecurityException();
            return new Token(token, Set.of(), end, credential[0], 1000 * start);
        }

        private static String hash(String text) throws Exception {
            return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(text.getBytes()));
        }

        private static byte[] hmac(byte[] key, String text) throws Exception {
            Mac mac = Mac.getInstance("HmacSHA256");
            mac.init(new SecretKeySpec(key, "HmacSHA256"));
            return mac.doFinal(text.getBytes());
        }

        public void close() {}
    }
}
