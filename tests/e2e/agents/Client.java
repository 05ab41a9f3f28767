import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

/** Sends each text to its URL, and prints a line for each. */
public class Client {
    public static void main(String[] args) throws Exception {
        HttpClient client = HttpClient.newHttpClient();
        for (int at = 1; at < args.length; at += 2) {
            HttpRequest request = HttpRequest.newBuilder(URI.create(args[at]))
                .POST(HttpRequest.BodyPublishers.ofString(args[at + 1]))
                .build();
            HttpResponse<String> response = client.send(request, HttpResponse.BodyHandlers.ofString());
            System.out.println(response.statusCode() + " " + response.body());
        }
    }
}
