import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.TreeSet;
import org.apache.lucene.analysis.Analyzer;
import org.apache.lucene.analysis.CharArraySet;
import org.apache.lucene.analysis.TokenStream;
import org.apache.lucene.analysis.en.EnglishAnalyzer;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.analysis.synonym.SolrSynonymParser;
import org.apache.lucene.analysis.synonym.SynonymGraphFilter;
import org.apache.lucene.analysis.synonym.SynonymMap;
import org.apache.lucene.analysis.tokenattributes.CharTermAttribute;

/** Arguments: a glossary's folder, then queries. Loads both files of rules, and prints each query's words. */
public class Analyse {
    static SynonymMap load(Path file, Analyzer analyzer) throws Exception {
        SolrSynonymParser parser = new SolrSynonymParser(true, true, analyzer);
        try (Reader rules = Files.newBufferedReader(file)) {
            parser.parse(rules);
        }
        return parser.build();
    }

    public static void main(String[] arguments) throws Exception {
        Analyzer plain = new StandardAnalyzer(CharArraySet.EMPTY_SET);
        load(Path.of(arguments[0], "synonyms.txt"), plain);
        load(Path.of(arguments[0], "synonyms.txt"), new EnglishAnalyzer());
        SynonymMap rules = load(Path.of(arguments[0], "synonyms-full.txt"), plain);
        for (int at = 1; at < arguments.length; at++) {
            TreeSet<String> words = new TreeSet<>();
            try (TokenStream stream = new SynonymGraphFilter(plain.tokenStream("text", arguments[at]), rules, true)) {
                CharTermAttribute word = stream.addAttribute(CharTermAttribute.class);
                stream.reset();
                while (stream.incrementToken()) {
                    words.add(word.toString());
                }
                stream.end();
            }
            System.out.println(String.join(" ", words));
        }
    }
}
